"""List prices and discounts. Neither is ever backdated, so the past keeps its price."""

from datetime import datetime, timedelta

from django.db import transaction

from billing.models import Discount, Price
from billing.queries import prices as queries
from gpuaas.common import clock
from gpuaas.common.errors import Conflict, Invalid, find
from gpuaas.protocol import prices as wire
from tenants import audit
from tenants.access import Actor
from tenants.models import Tenant

_MEANS_NOW = timedelta(minutes=5)  # a caller's clock is behind, or a form was slow to be sent


def not_backdated(moment: datetime | None, field: str) -> datetime:
    now = clock.now()
    if moment and moment < now - _MEANS_NOW:
        raise Invalid({field: "Must not be in the past. Correct a past charge with a credit note."})
    return max(now, clock.from_ms(clock.to_ms(moment or now)))


@transaction.atomic
def set_price(sku: str, draft: wire.PriceDraft, *, actor: Actor) -> Price:
    at = not_backdated(draft.effective_at, "effective_at")
    price = Price.objects.create(sku=sku, price_micros_per_hour=draft.price_micros_per_hour, effective_at=at)
    audit.record(
        actor, "price.set", sku, price_micros_per_hour=draft.price_micros_per_hour, effective_at=at.isoformat()
    )
    return price


@transaction.atomic
def withdraw_price(price_id: str, *, actor: Actor) -> None:
    price = find(queries.prices(), pk=price_id)
    if price.effective_at <= clock.now():
        raise Conflict("This price has taken effect. Set a new one instead.", code="wrong_state")
    audit.record(actor, "price.withdraw", price.sku, effective_at=price.effective_at.isoformat())
    price.delete()


@transaction.atomic
def give_discount(tenant: Tenant, draft: wire.DiscountDraft, *, actor: Actor) -> Discount:
    starts_at = not_backdated(draft.starts_at, "starts_at")
    if draft.ends_at and draft.ends_at <= starts_at:
        raise Invalid({"ends_at": "Must be after its start."})
    if draft.sku and not queries.prices().filter(sku=draft.sku).exists():
        raise Invalid({"sku": f"No offer or volume type '{draft.sku}' has a price."})
    discount = Discount.objects.create(tenant=tenant, **{**draft.model_dump(exclude_none=True), "starts_at": starts_at})
    audit.record(actor, "discount.give", discount.pk, tenant=tenant, **draft.model_dump(mode="json", exclude_none=True))
    return discount


@transaction.atomic
def end_discount(discount_id: str, *, actor: Actor) -> Discount:
    discount = find(queries.discounts().select_for_update(), pk=discount_id)
    discount.ends_at = max(discount.starts_at, min(filter(None, [discount.ends_at, clock.now()])))
    discount.save(update_fields=["ends_at"])
    audit.record(actor, "discount.end", discount.pk, tenant=discount.tenant)
    return discount
