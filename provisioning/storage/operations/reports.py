"""Stores what a node says about volumes. It speaks only for those that it was given."""

from gpuaas.protocol.node import VolumeErased, VolumeMeasured
from provisioning.storage.link import announce
from provisioning.storage.models import Volume, VolumeState
from provisioning.workloads.models import Rank


def store_volume_report(node_id: str, event: VolumeErased | VolumeMeasured) -> None:
    row = Volume.objects.filter(pk=event.volume_id)
    if (volume := row.first()) is None:
        return
    if isinstance(event, VolumeErased):
        changed, _ = row.filter(eraser=node_id).delete()
    elif _is_given(volume, node_id):
        changed = row.filter(state=VolumeState.READY).exclude(used_mib=event.used_mib).update(used_mib=event.used_mib)
    else:
        return
    if changed:
        announce(volume.tenant_id)


def _is_given(volume: Volume, node_id: str) -> bool:
    if volume.node_id:
        return volume.node_id == node_id
    held = Rank.objects.filter(node=node_id, released=False, tenant=volume.tenant_id)
    return held.filter(run__workload__volumes__has_key=volume.name).exists()
