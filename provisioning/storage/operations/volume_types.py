"""What the operator does to volume types."""

from django.db import transaction

from billing.operations.prices import set_price
from billing.queries.prices import list_price
from gpuaas.common import clock
from gpuaas.common.errors import Conflict, Invalid, find
from gpuaas.protocol.prices import PriceDraft
from gpuaas.protocol.storage import VolumeTypeChange, VolumeTypeDraft
from provisioning.storage import queries
from provisioning.storage.models import LOCAL, Volume, VolumeState, VolumeType
from provisioning.storage.operations import publishing
from tenants import audit, editing
from tenants.access import Actor


@transaction.atomic
def create_volume_type(draft: VolumeTypeDraft, *, actor: Actor) -> VolumeType:
    fields = {**draft.model_dump(exclude={"price_micros_per_gib_hour"}), **_checked(draft)}
    kind = editing.create(queries.all_volume_types(), fields, action="volume_type.create", actor=actor)
    _price(kind, draft.price_micros_per_gib_hour, actor)
    return kind


@transaction.atomic
def change_volume_type(type_id: str, change: VolumeTypeChange, *, actor: Actor) -> VolumeType:
    fields = {**change.model_dump(exclude_none=True, exclude={"price_micros_per_gib_hour"}), **_checked(change)}
    if type_id == LOCAL and (unfit := fields.keys() & {"source", "pools"}):
        raise Invalid({min(unfit): "A local volume is on a node's own disk, in any pool. Add a shared type instead."})
    if type_id != LOCAL and change.on_rented_nodes:
        raise Invalid({"on_rented_nodes": "A shared volume is on no node. Rented nodes in its pools can use it."})
    kind = editing.change(queries.all_volume_types(), type_id, fields, action="volume_type.change", actor=actor)
    _price(kind, change.price_micros_per_gib_hour, actor)
    return kind


@transaction.atomic
def delete_volume_type(type_id: str, *, force: bool, actor: Actor) -> None:
    kind = find(queries.all_volume_types().select_for_update(), pk=type_id)
    volumes = Volume.objects.filter(type=kind)
    if kind.pk == LOCAL:
        raise Conflict("This type is built in. To stop new volumes, set its max_volumes_per_tenant to 0.")
    if count := volumes.exclude(state=VolumeState.DELETING).count():
        raise Conflict(f"Tenants still have volumes of this type: {count}. Have them deleted first.", code="in_use")
    if not force and (count := volumes.count()):
        message = f"Deleted volumes have yet to be erased: {count}. Wait, or use force, which leaves their folders."
        raise Conflict(message, code="in_use")
    volumes.delete()
    kind.delete()
    audit.record(actor, "volume_type.delete", type_id, force=force)


def _checked(wanted: VolumeTypeDraft | VolumeTypeChange) -> dict[str, list[str]]:
    publishing.known_tenants(wanted.max_gib_by_tenant or (), "max_gib_by_tenant")
    if wanted.source:
        publishing.check_apart(wanted.source, queries.mounts())
    return {"pools": publishing.known_pools(wanted.pools)} if wanted.pools else {}


def _price(kind: VolumeType, micros: int | None, actor: Actor) -> None:
    if micros is not None and micros != list_price(kind.sku, clock.now()):
        set_price(kind.sku, PriceDraft(price_micros_per_hour=micros), actor=actor)
