"""Has some node erase each deleted volume."""

from datetime import timedelta

from django.db import transaction
from django.db.models import Q

from gpuaas.common import clock
from provisioning.fleet import link
from provisioning.fleet.queries import nodes
from provisioning.storage import queries
from provisioning.storage.models import Volume, VolumeState

# Then the next node is asked, since this one may be unable to reach the source. What it did erase stays erased.
_PATIENCE = timedelta(minutes=10)


def erase(volume: Volume) -> None:
    """The volume is locked, and no longer billed."""
    if volume.state == VolumeState.LOST or not volume.placed:
        volume.delete()
    else:
        volume.state = VolumeState.DELETING
        _ask(volume, volume.node_id or _next_eraser(volume))


def replace_erasers() -> None:
    """Only its own node can erase a node-local volume."""
    failing = Q(eraser=None) | Q(eraser__lost=True) | Q(eraser_asked_at__lte=clock.now() - _PATIENCE)
    shared = queries.volumes().filter(state=VolumeState.DELETING, node=None)
    for seen in shared.filter(failing):
        if eraser_id := _next_eraser(seen):
            with transaction.atomic():
                if volume := shared.select_for_update(of=("self",), no_key=True).filter(pk=seen.pk).first():
                    _ask(volume, eraser_id)


def _next_eraser(volume: Volume) -> str | None:
    able = nodes().filter(pool__in=volume.type.pools, lost=False).values_list("pk", flat=True)
    return able.filter(pk__gt=volume.eraser_id or "").first() or able.first()


def _ask(volume: Volume, node_id: str | None) -> None:
    volume.eraser_id, volume.eraser_asked_at = node_id, clock.now()
    volume.save(update_fields=["state", "eraser", "eraser_asked_at"])
    link.notify_nodes([node_id] if node_id else [])
