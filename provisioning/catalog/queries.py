from django.db.models import QuerySet

from provisioning.catalog.models import GpuType, Offer, OfferState, Template


def gpu_types() -> QuerySet[GpuType]:
    return GpuType.objects.order_by("pk")


def offers() -> QuerySet[Offer]:
    return Offer.objects.select_related("gpu_type").order_by("pk")


def published_offers() -> QuerySet[Offer]:
    return offers().filter(state=OfferState.PUBLISHED)


def templates() -> QuerySet[Template]:
    """In the order that the deploy page shows them."""
    return Template.objects.order_by("position", "pk")
