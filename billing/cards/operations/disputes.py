"""Disputes are answered in Stripe's dashboard. This books what they take, and what they give back."""

from django.db import transaction

from billing.cards import stripe_calls
from billing.cards import stripe_objects as remote
from billing.cards.limits import from_minor
from billing.cards.models import Dispute
from billing.cards.operations import recharging
from billing.cards.operations.fees import book_fee_of
from billing.models import Payment
from billing.operations.ledger import announce, lock_customer
from billing.operations.notices import News, tell
from billing.operations.payments import send_back
from gpuaas.common.money import format_money


def reread(payment: Payment) -> None:
    for found in stripe_calls.list_disputes(payment.reference):
        _apply(payment, found)


@transaction.atomic
def _apply(payment: Payment, found: remote.Dispute) -> None:
    """Money follows Stripe's balance transactions and not the status: an inquiry moves none, and a loss no more."""
    lock_customer(payment.tenant_id)
    fields = {"amount_micros": from_minor(found.amount), "status": found.status, "reason": found.reason}
    _, is_new = Dispute.objects.update_or_create(
        fields, tenant_id=payment.tenant_id, payment=payment, reference=found.id
    )
    if is_new:
        recharging.suspend(payment.tenant_id, "A card payment was disputed.", occasion=found.id)
    for settled in found.balance_transactions:
        _book(payment, found, settled)
    announce(payment.tenant_id)


def _book(payment: Payment, dispute: remote.Dispute, settled: remote.BalanceTransaction) -> None:
    book_fee_of(payment, settled, dispute.amount, "Dispute")
    if not settled.amount:
        return
    micros = from_minor(abs(settled.amount) if settled.currency == dispute.currency else dispute.amount)
    about = f"The payment {payment.receipt.number}"
    if settled.amount < 0:
        taken, subject = micros, "a card payment is disputed"
        text = f"{about} was disputed with the card's bank, so {format_money(micros)} has left your balance."
    else:
        taken, subject = -micros, "a dispute is over"
        text = f"{about} is no longer disputed, so {format_money(micros)} is back in your balance."
    send_back(payment, taken, kind="dispute", key=f"dispute:{settled.id}", memo=payment.receipt.number)
    tell([News(payment.tenant_id, "dispute", settled.id, subject, text)])
