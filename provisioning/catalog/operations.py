from typing import NamedTuple

from django.db import transaction
from django.utils.text import slugify

from billing.operations.prices import set_price
from gpuaas.common.errors import Conflict, Invalid, find, named
from gpuaas.protocol import catalog as wire
from gpuaas.protocol.prices import PriceDraft
from provisioning.catalog import queries
from provisioning.catalog.models import GpuType, Offer, OfferState, Template
from tenants import audit, editing
from tenants.access import Actor


class Share(NamedTuple):
    """What a machine has for each of its GPUs."""

    cpu_milli: int
    memory_mib: int
    disk_mib: int


def create_gpu_type(draft: wire.GpuTypeDraft, *, actor: Actor) -> GpuType:
    if other := GpuType.objects.filter(model=draft.model).exclude(pk=draft.id).first():
        taken = f"The GPU type '{other.pk}' has this model already."
        raise Conflict(taken, code="already_exists", fields={"model": taken})
    return editing.create(
        queries.gpu_types(), draft.model_dump(exclude_none=True), action="gpu_type.create", actor=actor
    )


def change_gpu_type(type_id: str, change: wire.GpuTypeChange, *, actor: Actor) -> GpuType:
    fields = change.model_dump(exclude_none=True)
    return editing.change(queries.gpu_types(), type_id, fields, action="gpu_type.change", actor=actor)


@transaction.atomic
def create_offer(draft: wire.OfferDraft, *, actor: Actor) -> Offer:
    fields = draft.model_dump(exclude_none=True, exclude={"gpu_type", "published", "price_micros_per_hour"})
    fields["gpu_type_id"] = named(queries.gpu_types(), "gpu_type", draft.gpu_type).pk
    fields["state"] = OfferState.PUBLISHED if draft.published else OfferState.WITHDRAWN
    editing.create(queries.offers(), fields, action="offer.create", actor=actor)
    set_price(draft.id, PriceDraft(price_micros_per_hour=draft.price_micros_per_hour), actor=actor)
    return queries.offers().get(pk=draft.id)


@transaction.atomic
def change_offer(offer_id: str, change: wire.OfferChange, *, actor: Actor) -> Offer:
    """Workloads that are queued or running keep the size and price that they were launched with."""
    fields = change.model_dump(exclude_none=True, exclude={"published", "price_micros_per_hour"})
    if change.published is not None:
        fields["state"] = OfferState.PUBLISHED if change.published else OfferState.WITHDRAWN
    offer = editing.change(queries.offers(), offer_id, fields, action="offer.change", actor=actor)
    if change.price_micros_per_hour is not None and change.price_micros_per_hour != offer.list_price_micros_per_hour:
        price = set_price(offer_id, PriceDraft(price_micros_per_hour=change.price_micros_per_hour), actor=actor)
        offer.list_price_micros_per_hour = price.price_micros_per_hour
    if offer.list_price_micros_per_hour is None and offer.state != OfferState.PROPOSED:
        raise Invalid({"price_micros_per_hour": "A proposed offer needs a price first."})
    return offer


def create_template(draft: wire.TemplateDraft, *, actor: Actor) -> Template:
    return editing.create(queries.templates(), draft.model_dump(), action="template.create", actor=actor)


def change_template(template_id: str, change: wire.TemplateChange, *, actor: Actor) -> Template:
    fields = change.model_dump(exclude_none=True)
    return editing.change(queries.templates(), template_id, fields, action="template.change", actor=actor)


@transaction.atomic
def delete_template(template_id: str, *, actor: Actor) -> None:
    find(queries.templates(), pk=template_id).delete()
    audit.record(actor, "template.delete", template_id)


def recognise(model: str, memory_mib: int, share: Share) -> GpuType:
    """The type of a GPU that a node or a cloud reports. One with no offer gets a proposal to be priced."""
    gpu_type = GpuType.objects.filter(model=model).first()
    if gpu_type is None:
        name = model.removeprefix("NVIDIA ").removeprefix("GeForce ").removeprefix("Tesla ")
        defaults = {"id": _free_id(name), "name": name, "memory_mib": memory_mib}
        gpu_type, _ = GpuType.objects.get_or_create(model=model, defaults=defaults)
    if not Offer.objects.filter(gpu_type=gpu_type).exists():
        proposal = Offer(
            id=gpu_type.pk,
            name=gpu_type.name,
            gpu_type=gpu_type,
            state=OfferState.PROPOSED,
            cpu_milli=_round_down(share.cpu_milli, 1000),
            memory_mib=_round_down(share.memory_mib, 1024),
            # The other half of the disk is for images, and for the files of stopped instances.
            disk_mib=_round_down(share.disk_mib // 2, 1024),
        )
        Offer.objects.bulk_create([proposal], ignore_conflicts=True)
    return gpu_type


def _free_id(name: str) -> str:
    wanted = candidate = slugify(name).replace("_", "-")[:56].strip("-") or "gpu"
    number = 1
    while GpuType.objects.filter(pk=candidate).exists() or Offer.objects.filter(pk=candidate).exists():
        number += 1
        candidate = f"{wanted}-{number}"
    return candidate


def _round_down(amount: int, step: int) -> int:
    return amount // step * step or amount
