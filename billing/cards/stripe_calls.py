"""Every call that we make to Stripe. One that creates something takes its idempotency key from a committed row."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from django.conf import settings

from billing.cards import stripe_objects as remote
from billing.cards.limits import to_minor
from billing.cards.models import Attempt, Card, Purpose, Refund
from billing.cards.stripe_client import calling

if TYPE_CHECKING:
    from stripe.params.checkout import SessionCreateParams

# Stripe may forget a key after 24 hours, and would then act twice. Nobody expects a charge that late anyway.
RESEND_WITHIN = timedelta(hours=1)
_CLOCK_SKEW = timedelta(hours=1)
_PAGE = 100


def create_customer(attempt: Attempt) -> str:
    with calling() as stripe:
        return stripe.customers.create(
            {"name": attempt.tenant.slug, "metadata": {"gpuaas_tenant": attempt.tenant_id}},
            {"idempotency_key": f"{attempt.pk}:customer"},
        ).id


def create_session(attempt: Attempt, customer: str) -> remote.Session:
    tag, page = {remote.ATTEMPT_TAG: attempt.pk}, f"{settings.PUBLIC_URL}/t/{attempt.tenant.slug}/billing/payments"
    params: SessionCreateParams = {
        "mode": "setup",
        "customer": customer,
        "allowed_payment_method_types": ["card"],
        "client_reference_id": attempt.pk,
        "metadata": tag,
        "success_url": f"{page}?attempt={attempt.pk}",
        "cancel_url": page,
    }
    if attempt.purpose != Purpose.SAVE_CARD:
        params["mode"] = "payment"
        params["adaptive_pricing"] = {"enabled": False}  # it would offer the payer another currency
        params["line_items"] = [
            {
                "quantity": 1,
                "price_data": {
                    "currency": attempt.currency.lower(),
                    "unit_amount": to_minor(attempt.amount_micros),
                    "product_data": {"name": _description(attempt)},
                },
            }
        ]
        params["payment_intent_data"] = {"metadata": tag, "description": _description(attempt)}
        if attempt.save_card:
            params["payment_intent_data"]["setup_future_usage"] = "off_session"
    with calling() as stripe:
        made = stripe.checkout.sessions.create(params, {"idempotency_key": f"{attempt.pk}:{customer}"})
    return remote.Session.model_validate(made.to_dict() | {"setup_intent": None})


def read_session(session_id: str) -> remote.Session:
    with calling() as stripe:
        found = stripe.checkout.sessions.retrieve(session_id, {"expand": ["setup_intent.payment_method"]})
    return remote.Session.model_validate(found.to_dict())


def charge(attempt: Attempt, card: Card) -> str:
    """Returns the PaymentIntent's id."""
    with calling() as stripe:
        return stripe.payment_intents.create(
            {
                "amount": to_minor(attempt.amount_micros),
                "currency": attempt.currency.lower(),
                "customer": card.stripe_customer,
                "payment_method": card.payment_method,
                "allowed_payment_method_types": ["card"],
                "off_session": True,
                "confirm": True,
                "description": _description(attempt),
                "metadata": {remote.ATTEMPT_TAG: attempt.pk},
            },
            {"idempotency_key": attempt.pk},
        ).id


def find_intent(attempt: Attempt, card: Card) -> str | None:
    """By listing, because Stripe's search lags behind."""
    since = int((attempt.created_at - _CLOCK_SKEW).timestamp())
    with calling() as stripe:
        page = stripe.payment_intents.list(
            {"customer": card.stripe_customer, "created": {"gte": since}, "limit": _PAGE}
        )
        intents = (remote.Tagged.model_validate(each.to_dict()) for each in page.auto_paging_iter())
        return next((each.id for each in intents if each.tag(remote.ATTEMPT_TAG) == attempt.pk), None)


def read_intent(intent_id: str) -> remote.PaymentIntent:
    expand = ["latest_charge.balance_transaction", "payment_method"]
    with calling() as stripe:
        return remote.PaymentIntent.model_validate(
            stripe.payment_intents.retrieve(intent_id, {"expand": expand}).to_dict()
        )


def read_payment_method(payment_method: str) -> remote.PaymentMethod:
    with calling() as stripe:
        return remote.PaymentMethod.model_validate(stripe.payment_methods.retrieve(payment_method).to_dict())


def detach(card: Card) -> None:
    with calling() as stripe:
        stripe.payment_methods.detach(card.payment_method)


def create_refund(refund: Refund) -> None:
    with calling() as stripe:
        stripe.refunds.create(
            {
                "payment_intent": refund.payment.reference,
                "amount": to_minor(refund.amount_micros),
                "metadata": {remote.REFUND_TAG: refund.pk},
            },
            {"idempotency_key": refund.pk},
        )


def list_refunds(intent_id: str) -> list[remote.Refund]:
    expand = ["data.balance_transaction", "data.failure_balance_transaction"]
    with calling() as stripe:
        page = stripe.refunds.list({"payment_intent": intent_id, "expand": expand, "limit": _PAGE})
        return [remote.Refund.model_validate(each.to_dict()) for each in page.auto_paging_iter()]


def list_disputes(intent_id: str) -> list[remote.Dispute]:
    with calling() as stripe:
        page = stripe.disputes.list({"payment_intent": intent_id, "limit": _PAGE})
        return [remote.Dispute.model_validate(each.to_dict()) for each in page.auto_paging_iter()]


def list_events(types: Iterable[str], since: datetime) -> list[remote.Event]:
    """Delivered or not, because an install that Stripe cannot reach has no endpoint to fail at."""
    earliest = int((since - _CLOCK_SKEW).timestamp())
    with calling() as stripe:
        page = stripe.events.list({"types": list(types), "created": {"gte": earliest}, "limit": _PAGE})
        return [remote.Event.model_validate(each.to_dict(for_json=True)) for each in page.auto_paging_iter()]


def _description(attempt: Attempt) -> str:
    return f"Invoice {attempt.invoice.number}" if attempt.invoice else f"GPU funds for {attempt.tenant.slug}"
