"""Books what a PaymentIntent says. Every card payment is credited here, however we came to hear of it."""

import logging

from django.db import transaction

from billing.cards import queries, stripe_calls
from billing.cards import stripe_objects as remote
from billing.cards.limits import to_minor
from billing.cards.models import Attempt, Purpose, State
from billing.cards.operations import recharging, saved_cards
from billing.cards.operations.attempts import lock_attempt, move_to
from billing.cards.operations.fees import book_fee_of
from billing.operations import payments
from gpuaas.common import clock

logger = logging.getLogger(__name__)

_UNPAID = {"requires_payment_method", "requires_action", "canceled"}
_AUTHENTICATE = "authentication_required"


def reread(intent_id: str, *, is_last_try: bool = False) -> None:
    """At Checkout a decline is not the end, since the payer can try another card: unless it `is_last_try`."""
    intent = stripe_calls.read_intent(intent_id)
    attempt = queries.attempts().filter(pk=intent.tag(remote.ATTEMPT_TAG)).first()
    if attempt is None:
        return  # of another install, or of the account's other business
    if intent.status == "succeeded":
        _credit(attempt, intent)
    elif intent.status in _UNPAID and (attempt.card or is_last_try):
        error = intent.last_payment_error or remote.PaymentError()
        code = _AUTHENTICATE if intent.status == "requires_action" else error.decline_code or error.code
        decline(attempt, code or "", error.message or "")


def decline(attempt: Attempt, code: str, message: str) -> None:
    if code == _AUTHENTICATE:
        fail(attempt, code, "The bank wants its cardholder to approve this payment. Pay through Checkout instead.")
    else:
        fail(attempt, "card_declined", message or "The card was declined.")


@transaction.atomic
def fail(attempt: Attempt, code: str, failure: str) -> None:
    if (attempt := lock_attempt(attempt)).is_unfinished:
        move_to(attempt, State.FAILED, failure_code=code, failure=failure)
        if attempt.purpose == Purpose.AUTO_RECHARGE:
            recharging.note_failure(attempt)


@transaction.atomic
def _credit(attempt: Attempt, intent: remote.PaymentIntent) -> None:
    """Even for an attempt that was given up: the money has arrived."""
    attempt = lock_attempt(attempt)
    if (intent.amount_received, intent.currency.upper()) != (to_minor(attempt.amount_micros), attempt.currency):
        logger.error("%s is not for the amount of %s, and is not credited. Refund it in Stripe.", intent.id, attempt.pk)
        return fail(attempt, "mismatch", f"Stripe took another amount than was asked ({intent.id}). Ask for a refund.")
    payment = payments.receive(
        attempt.tenant,
        method="card",
        reference=intent.id,
        micros=attempt.amount_micros,
        invoice=attempt.invoice,
        memo=_memo(attempt, intent.payment_method),
    )
    if attempt.state != State.SUCCEEDED:
        if attempt.save_card and intent.payment_method:
            saved_cards.save(attempt.tenant_id, intent.payment_method)
        if attempt.purpose == Purpose.AUTO_RECHARGE:
            recharging.note_success(attempt)
    # Stripe may work out its fee a little later, so the attempt is followed until it has.
    settled = intent.latest_charge.balance_transaction if intent.latest_charge else None
    book_fee_of(payment, settled, intent.amount_received, "Card payment")
    check_at = None if settled else attempt.check_at or clock.now()
    return move_to(attempt, State.SUCCEEDED, payment=payment, check_at=check_at, failure_code="", failure="")


def _memo(attempt: Attempt, method: remote.PaymentMethod | None) -> str:
    card = f"{method.card.brand.title()} ending in {method.card.last4}" if method and method.card else "Card"
    return f"{card}, auto-recharge" if attempt.purpose == Purpose.AUTO_RECHARGE else card
