from django.conf import settings

from billing.cards import stripe_objects as remote
from billing.cards.limits import from_minor
from billing.models import Payment
from billing.operations.payments import book_fee
from gpuaas.common.money import round_to_minor


def book_fee_of(payment: Payment, settled: remote.BalanceTransaction | None, moved_minor: int, memo: str) -> None:
    """A fee in another currency is converted at the rate at which Stripe converted `moved_minor` of ours."""
    if settled is None:
        return
    micros = from_minor(settled.fee)
    if settled.currency.upper() != settings.CURRENCY:
        micros = round_to_minor(micros * moved_minor, divided_by=abs(settled.amount)) if settled.amount else 0
    book_fee(payment, micros, key=f"fee:{settled.id}", memo=memo)
