"""Refunds: those that finance asks for here, and those made in Stripe's dashboard."""

from contextlib import suppress
from typing import Any

from django.db import transaction

from billing.cards import limits, queries, stripe_calls
from billing.cards import stripe_objects as remote
from billing.cards.models import Refund, State
from billing.cards.operations import recharging
from billing.cards.operations.attempts import FIRST_CHECK
from billing.cards.operations.fees import book_fee_of
from billing.cards.stripe_client import NoAnswer, Rejected
from billing.models import Payment
from billing.operations.ledger import announce, lock_customer
from billing.operations.notices import News, tell
from billing.operations.payments import refundable_micros, send_back
from billing.queries.ledger import payments
from gpuaas.common import clock
from gpuaas.common.errors import Conflict, Invalid, find
from gpuaas.common.money import format_money, require_whole_minor
from gpuaas.protocol import cards as wire
from tenants import audit
from tenants.access import Actor

_CAME_TO_NOTHING = {"failed", "canceled"}


@transaction.atomic
def begin(payment_id: str, draft: wire.RefundDraft, *, actor: Actor) -> Refund:
    """Takes the money from the funds first, so that it cannot be spent or refunded again while Stripe is asked."""
    payment = find(payments(), pk=payment_id)
    lock_customer(payment.tenant_id)
    if payment.method == "card" and (why := limits.why_no_cards()):
        raise Conflict(f"{why} A card payment is refunded only through Stripe.", code="cards_unavailable")
    if not (most := refundable_micros(payment)):
        raise Conflict("This payment is spent, or has gone back already.", code="nothing_to_refund")
    require_whole_minor(micros := draft.amount_micros or most)
    if micros > most:
        raise Invalid({"amount_micros": f"At most {format_money(most)} can be refunded: the rest is spent or gone."})
    if payment.method == "card":
        refund = _hold(payment, micros, draft.reason, check_at=clock.now() + FIRST_CHECK)
    else:
        refund = _hold(payment, micros, draft.reason, state=State.SUCCEEDED)
    audit.record(actor, "payment.refund", payment.pk, tenant=payment.tenant, amount_micros=micros, reason=draft.reason)
    return refund


def finish(refund_id: str) -> Refund:
    """If Stripe does not answer, the refund stays pending and the sweep goes on with it."""
    with suppress(NoAnswer):
        advance(queries.refunds().get(pk=refund_id))
    refund = queries.refunds().get(pk=refund_id)
    if refund.state == State.FAILED:
        raise Conflict(f"{refund.failure} The money is back in the tenant's funds.", code="refund_failed")
    return refund


def advance(refund: Refund) -> None:
    """It looks before it sends, because an earlier call may have made the refund and never answered."""
    if refund.state != State.PENDING:
        return
    try:
        reread(refund.payment)
        if not queries.refunds().filter(pk=refund.pk, reference="", state=State.PENDING).exists():
            return
        if clock.now() - refund.created_at >= stripe_calls.RESEND_WITHIN:
            _give_up(refund, "It was given up before it reached Stripe.")
            return
        stripe_calls.create_refund(refund)
    except Rejected as rejection:
        _give_up(refund, f"Stripe refused it: {rejection}")
    else:
        reread(refund.payment)


def reread(payment: Payment) -> None:
    for found in reversed(stripe_calls.list_refunds(payment.reference)):
        _apply(payment, found)


@transaction.atomic
def _apply(payment: Payment, found: remote.Refund) -> None:
    """A state only moves on, from pending to succeeded to failed, so an older reading cannot undo a newer one."""
    lock_customer(payment.tenant_id)
    known = queries.refunds().filter(payment=payment)
    refund = (
        known.filter(reference=found.id).first()
        or known.filter(pk=found.tag(remote.REFUND_TAG), reference="", state=State.PENDING).first()
        or _hold(payment, limits.from_minor(found.amount), "Refunded in Stripe", check_at=clock.now() + FIRST_CHECK)
    )
    refund.reference = found.id
    if found.status in _CAME_TO_NOTHING and refund.state != State.FAILED:
        _release(refund, f"The refund failed: {(found.failure_reason or found.status).replace('_', ' ')}.")
        text = f"A refund of {format_money(refund.amount_micros)} did not reach the card, and is back in your funds."
        tell([News(refund.tenant_id, "refund_failed", refund.pk, "a refund failed", text)])
    elif found.status == "succeeded" and refund.state == State.PENDING:
        refund.state, refund.check_at = State.SUCCEEDED, None
        announce(refund.tenant_id)
    refund.save()
    for settled in (found.balance_transaction, found.failure_balance_transaction):
        book_fee_of(payment, settled, found.amount, "Refund")


@transaction.atomic
def _give_up(refund: Refund, failure: str) -> None:
    lock_customer(refund.tenant_id)
    if unsent := queries.refunds().filter(pk=refund.pk, reference="", state=State.PENDING).first():
        _release(unsent, failure)
        unsent.save()


def _hold(payment: Payment, micros: int, reason: str, **progress: Any) -> Refund:
    refund = Refund.objects.create(
        tenant_id=payment.tenant_id, payment=payment, amount_micros=micros, reason=reason, **progress
    )
    send_back(payment, micros, kind="refund", key=f"refund:{refund.pk}", memo=reason)
    if recharging.would_recharge(payment.tenant_id):
        recharging.suspend(payment.tenant_id, "It would have charged a refund back to the card.", occasion=refund.pk)
    return refund


def _release(refund: Refund, failure: str) -> None:
    refund.state, refund.failure, refund.check_at = State.FAILED, failure, None
    send_back(refund.payment, -refund.amount_micros, kind="refund", key=f"refund_failed:{refund.pk}", memo=failure)
