from django.db.models import OuterRef, QuerySet

from billing.queries.prices import list_price_now
from provisioning.catalog.models import GpuType, Offer, OfferState, Template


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
