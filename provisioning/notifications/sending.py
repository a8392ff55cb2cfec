"""One attempt at a delivery, signed as the Standard Webhooks specification has it."""

import asyncio
import base64
import hmac
import ssl
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import NamedTuple

import httpx

from gpuaas import __version__
from gpuaas.common import clock
from provisioning.notifications import addresses
from provisioning.notifications.models import Delivery

TIMEOUT_S = 10
_CONNECT_TIMEOUT_S = 4  # leaves time for the name's next address


class Outcome(NamedTuple):
    delivered: bool
    text: str


async def attempt(delivery: Delivery) -> Outcome:
    """Nothing of the answer is read or shown but its status."""
    try:
        async with asyncio.timeout(TIMEOUT_S):
            status = await _post(delivery)
    except addresses.Refused as refusal:
        return Outcome(False, str(refusal))
    except (TimeoutError, httpx.TimeoutException):
        return Outcome(False, f"It did not answer within {TIMEOUT_S} seconds.")
    except (httpx.HTTPError, OSError) as error:
        cause = "Its TLS certificate is not valid" if "CERTIFICATE_VERIFY" in str(error) else "The connection failed"
        return Outcome(False, f"{cause}.")
    hint = ", and redirects are not followed" if 300 <= status < 400 else ""
    return Outcome(200 <= status < 300, f"It answered {status}{hint}.")


async def _post(delivery: Delivery) -> int:
    url = httpx.URL(delivery.webhook.url)
    *others, last = await _resolve(url)
    for address in others:
        try:
            return await _post_to(address, url, delivery)
        except (httpx.ConnectError, httpx.ConnectTimeout):
            continue
    return await _post_to(last, url, delivery)


async def _resolve(url: httpx.URL) -> list[addresses.Address]:
    """On a thread that nothing waits for: a look-up cannot be cancelled, and a name server may never answer."""
    thread = ThreadPoolExecutor(1)
    lookup = thread.submit(addresses.resolve, url)
    thread.shutdown(wait=False)
    return await asyncio.wrap_future(lookup)


async def _post_to(address: addresses.Address, url: httpx.URL, delivery: Delivery) -> int:
    """With no client, which would log the URL, and raise on a `Location` that it was never going to follow."""
    request = httpx.Request(
        "POST",
        url.copy_with(host=str(address)),
        content=delivery.body,
        headers={"Host": url.netloc.decode(), **_headers(delivery)},
        extensions={"sni_hostname": url.raw_host.decode(), "timeout": {"connect": _CONNECT_TIMEOUT_S}},
    )
    async with httpx.AsyncHTTPTransport(verify=_tls()) as transport:
        return (await transport.handle_async_request(request)).status_code


def _headers(delivery: Delivery) -> dict[str, str]:
    sent_at = str(int(clock.now().timestamp()))
    key = base64.b64decode(delivery.webhook.signing_secret.removeprefix("whsec_"))
    signature = hmac.digest(key, f"{delivery.pk}.{sent_at}.{delivery.body}".encode(), "sha256")
    return {
        "Content-Type": "application/json",
        "User-Agent": f"gpuaas/{__version__}",
        "webhook-id": delivery.pk,
        "webhook-timestamp": sent_at,
        "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
    }


@cache
def _tls() -> ssl.SSLContext:
    """It trusts what the machine does, an organisation's own authority included."""
    return ssl.create_default_context()
