"""What a node is told about storage."""

from gpuaas.protocol.node import MountUse, Source, VolumeRef, VolumeUse
from gpuaas.protocol.workloads import FINAL
from provisioning.storage import queries
from provisioning.storage.models import MountGrant, Volume
from provisioning.workloads.models import Rank, Workload


def volume_uses(workload: Workload) -> list[VolumeUse]:
    """One that has ended has none: its rank is only being killed, and a name may have passed to a new volume."""
    if not workload.volumes or workload.state in FINAL:
        return []
    return [
        VolumeUse(volume=_ref(each), name=each.name, size_mib=each.size_mib, path=workload.volumes[each.name])
        for each in queries.named_volumes(workload.tenant_id, workload.volumes)
    ]


def mount_uses(workload: Workload) -> list[MountUse]:
    """Without one that has been withdrawn, for which the workload is being stopped."""
    if not workload.mounts:
        return []
    grants = MountGrant.objects.filter(tenant=workload.tenant_id, mount__in=list(workload.mounts))
    return [
        MountUse(
            name=each.mount_id,
            source=Source(**each.mount.source),
            path=workload.mounts[each.mount_id],
            read_only=each.read_only,
        )
        for each in grants.select_related("mount").order_by("mount")
    ]


def volumes_to_erase(node_id: str) -> list[VolumeRef]:
    """Not while a rank that outlived its run may still have one open there."""
    doomed = list(Volume.objects.filter(eraser=node_id).select_related("type").order_by("pk"))
    if not doomed:
        return []
    lingering = Rank.objects.filter(node=node_id, released=False, run__ended_at__isnull=False)
    held = {
        (tenant, name) for tenant, names in lingering.values_list("tenant", "run__workload__volumes") for name in names
    }
    return [_ref(each) for each in doomed if (each.tenant_id, each.name) not in held]


def _ref(volume: Volume) -> VolumeRef:
    return VolumeRef(id=volume.pk, source=Source(**volume.type.source) if volume.type.source else None)
