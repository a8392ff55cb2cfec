from collections.abc import Iterable

from django.conf import settings
from django.db.models import QuerySet, Sum

from billing import months
from billing.cards import limits
from billing.cards.models import Attempt, AutoRecharge, Card, Dispute, Purpose, Refund, State
from billing.queries.parties import customer_of, seller
from gpuaas.common import clock
from gpuaas.protocol import cards as wire
from gpuaas.protocol.billing import Mode
from tenants.models import Tenant


def attempts() -> QuerySet[Attempt]:
    return Attempt.objects.select_related("tenant", "card", "invoice")


def charges_in_flight() -> QuerySet[Attempt]:
    return attempts().filter(state=State.PENDING, card__isnull=False)


def saved_card(tenant_id: str) -> Card | None:
    return Card.objects.filter(tenant=tenant_id, removed=False).first()


def recharged_this_month_micros(tenant_id: str) -> int:
    """With a charge that is in flight, which may yet succeed."""
    since = months.midnight(clock.now().date().replace(day=1))
    made = Attempt.objects.filter(tenant=tenant_id, purpose=Purpose.AUTO_RECHARGE, created_at__gte=since)
    return int(made.exclude(state=State.FAILED).aggregate(micros=Sum("amount_micros", default=0))["micros"])


def refunds() -> QuerySet[Refund]:
    return Refund.objects.select_related("tenant", "payment")


def disputes() -> QuerySet[Dispute]:
    return Dispute.objects.select_related("tenant")


def with_tenant_slugs(rows: Iterable[Refund | Dispute]) -> list[dict[str, object]]:
    return [{**vars(each), "tenant": each.tenant.slug} for each in rows]


def describe_refund(row: Refund) -> wire.Refund:
    return wire.Refund.model_validate(with_tenant_slugs([row])[0])


def why_no_cards(tenant: Tenant) -> str:
    if customer_of(tenant).mode == Mode.INTERNAL:
        return f"{tenant.name} is an internal tenant: its use is charged back, and it pays nothing here."
    return limits.why_no_cards()


def describe_wallet(tenant: Tenant) -> wire.Wallet:
    why, recharge = why_no_cards(tenant), AutoRecharge.objects.filter(tenant=tenant).first()
    return wire.Wallet.model_validate(
        {
            "accepts_cards": not why,
            "why_no_cards": why,
            "simulated": settings.DEMO,
            "min_micros": None if why else limits.min_micros(),
            "max_micros": None if why else limits.max_micros(),
            "saved_card": saved_card(tenant.pk),
            "auto_recharge": recharge
            and {**vars(recharge), "charged_this_month_micros": recharged_this_month_micros(tenant.pk)},
            "bank_details": seller().bank_details,
        }
    )
