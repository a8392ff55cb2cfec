"""The way to Stripe. The SDK takes most of a second to load, so it is imported when it is first needed."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

from django.conf import settings
from django.db import transaction

from billing.cards.limits import require_cards
from gpuaas.common.errors import Refusal

if TYPE_CHECKING:
    from stripe._v1_services import V1Services

logger = logging.getLogger(__name__)

# A person may be waiting, and the sweep finishes whatever is cut short: so these are far below the SDK's 80 s.
_TIMEOUTS_S = (3, 15)  # to connect, and to answer
_RETRIES = 2


class NoAnswer(Refusal):
    """The call may have had its effect, or not."""

    status = 503
    code = "stripe_unavailable"


class Rejected(Exception):
    """The call had no effect, and the same call never will."""

    def __init__(self, message: str, code: str, parameter: str = "") -> None:
        super().__init__(message)
        self.code = code
        self.parameter = parameter

    @property
    def is_missing(self) -> bool:
        return self.code == "resource_missing"


class Declined(Rejected):
    """By the card's bank."""


@contextmanager
def calling() -> Iterator["V1Services"]:
    import stripe

    require_cards()
    with transaction.atomic(durable=True):
        pass  # raises inside a transaction, whose locks would be held for as long as Stripe takes
    try:
        yield _services(settings.STRIPE_SECRET_KEY, settings.STRIPE_API_URL)
    except stripe.CardError as error:
        code = (error.error and error.error.decline_code) or error.code or ""
        raise Declined(error.user_message or "", code) from None
    except stripe.InvalidRequestError as error:
        raise Rejected(error.user_message or "", error.code or "", error.param or "") from None
    except (stripe.AuthenticationError, stripe.PermissionError) as error:
        # Stripe's own message quotes a part of the key.
        logger.error("Stripe refused GPUAAS_STRIPE_SECRET_KEY (HTTP %s). Check it and its rights.", error.http_status)
        raise NoAnswer("Stripe refused this server's key. Tell the operator, or use a bank transfer.") from None
    except stripe.StripeError as error:
        logger.warning("Stripe gave no answer: %s, request %s.", type(error).__name__, error.request_id or "unknown")
        raise NoAnswer("Stripe did not answer. It is safe to try again.") from None


def is_signed(payload: bytes, signature: str) -> bool:
    """By Stripe, within the last five minutes."""
    import stripe

    if not signature.isascii():
        return False  # the SDK would raise a TypeError
    secret, tolerance_s = settings.STRIPE_WEBHOOK_SECRET, stripe.Webhook.DEFAULT_TOLERANCE
    try:
        stripe.WebhookSignature.verify_header(payload, signature, secret, tolerance_s)
    except (stripe.SignatureVerificationError, UnicodeError):
        return False
    return True


@cache
def _services(key: str, url: str) -> "V1Services":
    import stripe

    stripe.enable_telemetry = False
    # Only a stand-in on this machine speaks plain HTTP, and no proxy could reach that.
    http = stripe.RequestsClient(timeout=_TIMEOUTS_S, proxy={"http": ""})  # type: ignore[arg-type]
    return stripe.StripeClient(key, base_addresses={"api": url}, max_network_retries=_RETRIES, http_client=http).v1
