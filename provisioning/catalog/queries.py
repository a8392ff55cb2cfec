from collections.abc import Iterable

from django.db.models import OuterRef, QuerySet

from billing.queries.prices import list_price_now
from gpuaas.protocol import catalog as wire
from provisioning.catalog.models import GpuType, Offer, OfferState, Template, TenantTemplate


def gpu_types() -> QuerySet[GpuType]:
    return GpuType.objects.order_by("pk")


def offers() -> QuerySet[Offer]:
    price = {"list_price_micros_per_hour": list_price_now(OuterRef("pk"))}
    return Offer.objects.annotate(**price).select_related("gpu_type").order_by("pk")


def published_offers() -> QuerySet[Offer]:
    return offers().filter(state=OfferState.PUBLISHED)


def templates() -> QuerySet[Template]:
    """In the order that the deploy page shows them."""
    return Template.objects.order_by("position", "pk")


def tenant_templates() -> QuerySet[TenantTemplate]:
    return TenantTemplate.objects.select_related("author")


def describe_tenant_templates(rows: Iterable[TenantTemplate]) -> list[wire.TenantTemplate]:
    return [
        wire.TenantTemplate.model_validate({**vars(each), "id": each.slug, "author": each.author.email})
        for each in rows
    ]
