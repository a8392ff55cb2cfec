import json
from urllib.request import ProxyHandler, Request, build_opener

from gpuaas.server.demo.stripe.account import Object


def signed(event: Object, secret: str, at_s: int | None = None) -> tuple[bytes, str]:
    """A body and its `Stripe-Signature`."""
    from stripe import WebhookSignature

    payload = json.dumps(event)
    return payload.encode(), WebhookSignature.generate_signature_header(payload, secret, at_s)


def deliver(event: Object, url: str, secret: str) -> bool:
    body, signature = signed(event, secret)
    request = Request(url, body, {"Content-Type": "application/json", "Stripe-Signature": signature})
    try:
        build_opener(ProxyHandler({})).open(request, timeout=10).close()
    except OSError:
        return False
    return True
