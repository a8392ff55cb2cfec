"""The demo's slices and fractions. They are set up when its MIG node has joined, since a card tells its profiles."""

from django.db import transaction
from django.db.models import QuerySet

from gpuaas.protocol.catalog import OfferChange, OfferDraft
from gpuaas.protocol.fleet import DeviceChange
from gpuaas.scheduler.model import MIG, WHOLE
from gpuaas.server.demo import cast
from provisioning.catalog import operations as catalog
from provisioning.catalog.models import Offer, OfferState
from provisioning.fleet.models import Device
from provisioning.fleet.operations.devices import change_device
from provisioning.fleet.queries import lock_pool
from tenants.access import Actor
from tenants.models import User


def undecided_cards() -> QuerySet[Device]:
    return Device.objects.filter(node__hostname=cast.SLICED_NODE, present=True, can_mig=True, mig_allowed=None)


@transaction.atomic
def open_sharing() -> None:
    """Only once, so whatever the visitor changes afterwards stays."""
    if not undecided_cards().exists():
        return
    lock_pool("default")
    if not (cards := list(undecided_cards())):
        return
    operator = Actor(User.objects.get(email=cast.OPERATOR_EMAIL))
    for card in cards:
        change_device(card.node_id, card.uuid, DeviceChange(mig_allowed=True), actor=operator)
    for offer in Offer.objects.filter(gpu_type=cards[0].gpu_type_id, state=OfferState.PROPOSED):
        price = cast.SLICED_CARD.price_micros_per_hour * (offer.gpu_milli + offer.compute_milli) // (2 * WHOLE)
        change = OfferChange(price_micros_per_hour=round(price, -4), published=offer.sharing == MIG)
        catalog.change_offer(offer.pk, change, actor=operator)
    for fraction in cast.FRACTIONS:
        if not Offer.objects.filter(pk=fraction.id).exists():
            catalog.create_offer(_draft(fraction, Offer.objects.get(pk=fraction.card.id)), actor=operator)


def _draft(fraction: cast.Fraction, whole: Offer) -> OfferDraft:
    return OfferDraft(
        id=fraction.id,
        name=fraction.name,
        gpu_type=fraction.card.id,
        sharing=fraction.sharing,
        gpu_memory_mib=fraction.card.memory_mib // fraction.parts,
        price_micros_per_hour=fraction.price_micros_per_hour,
        **{name: getattr(whole, name) // fraction.parts for name in ("cpu_milli", "memory_mib", "disk_mib")},
    )
