from django.db.models import QuerySet

from gpuaas.common.errors import find
from gpuaas.protocol import storage as wire
from gpuaas.protocol.tenants import Scope
from provisioning.storage import queries
from provisioning.storage.models import Mount, Volume, VolumeType
from provisioning.storage.operations import mounts, volume_types, volumes
from tenants.access import Actor
from tenants.rest.routes import Routes

route = Routes("Storage")
operator_route = Routes("Operator: storage")


@route.paged("GET volume-types", Scope.WORKLOADS_READ, wire.VolumeType, queries.describe_volume_types)
def list_volume_types(actor: Actor) -> QuerySet[VolumeType]:
    """List the kinds of volume, with their prices."""
    return queries.volume_types()


@route.paged("GET volumes", Scope.WORKLOADS_READ, wire.Volume, queries.describe_volumes)
def list_volumes(actor: Actor) -> QuerySet[Volume]:
    """List volumes."""
    return queries.volumes()


@route("POST volumes", Scope.WORKLOADS_WRITE, wire.Volume, status=201)
def create_volume(actor: Actor, body: wire.VolumeDraft) -> wire.Volume:
    """Create a volume.

    It is billed for its size from now until it is deleted, whether it is used or not.
    """
    return queries.describe_volumes([volumes.create_volume(body, actor=actor)])[0]


@route("GET volumes/{volume_id}", Scope.WORKLOADS_READ, wire.Volume)
def get_volume(actor: Actor, volume_id: str) -> wire.Volume:
    """Read a volume."""
    return queries.describe_volumes([find(queries.volumes(), pk=volume_id)])[0]


@route("PATCH volumes/{volume_id}", Scope.WORKLOADS_WRITE, wire.Volume)
def resize_volume(actor: Actor, volume_id: str, body: wire.VolumeChange) -> wire.Volume:
    """Grow a volume."""
    return queries.describe_volumes([volumes.resize_volume(volume_id, body, actor=actor)])[0]


@route("DELETE volumes/{volume_id}", Scope.WORKLOADS_WRITE)
def delete_volume(actor: Actor, volume_id: str) -> None:
    """Delete a volume and its files, for good.

    Its billing ends and its name is free at once. It is listed as `deleting` until a node has erased it.
    """
    volumes.delete_volume(volume_id, actor=actor)


@route.paged("GET mounts", Scope.WORKLOADS_READ, wire.Mount, queries.describe_mounts)
def list_mounts(actor: Actor) -> QuerySet[Mount]:
    """List the folders that the operator has published to this tenant."""
    return queries.mounts_for(actor.tenant)


@operator_route.paged(
    "GET operator/volume-types", Scope.OPERATOR_READ, wire.OperatorVolumeType, queries.describe_operator_volume_types
)
def list_all_volume_types(actor: Actor) -> QuerySet[VolumeType]:
    """List volume types."""
    return queries.all_volume_types()


@operator_route("POST operator/volume-types", Scope.OPERATOR_WRITE, wire.OperatorVolumeType, status=201)
def create_volume_type(actor: Actor, body: wire.VolumeTypeDraft) -> wire.OperatorVolumeType:
    """Add a volume type on a shared file system."""
    return queries.describe_operator_volume_types([volume_types.create_volume_type(body, actor=actor)])[0]


@operator_route("PATCH operator/volume-types/{volume_type_id}", Scope.OPERATOR_WRITE, wire.OperatorVolumeType)
def change_volume_type(actor: Actor, volume_type_id: str, body: wire.VolumeTypeChange) -> wire.OperatorVolumeType:
    """Change a volume type."""
    changed = volume_types.change_volume_type(volume_type_id, body, actor=actor)
    return queries.describe_operator_volume_types([changed])[0]


@operator_route("DELETE operator/volume-types/{volume_type_id}", Scope.OPERATOR_WRITE)
def delete_volume_type(actor: Actor, volume_type_id: str, query: wire.VolumeTypeRemoval) -> None:
    """Remove a shared volume type that has no volumes."""
    volume_types.delete_volume_type(volume_type_id, force=query.force, actor=actor)


@operator_route.paged(
    "GET operator/volumes", Scope.OPERATOR_READ, wire.OperatorVolume, queries.describe_operator_volumes
)
def list_all_volumes(actor: Actor, query: wire.VolumeFilter) -> QuerySet[Volume]:
    """List every tenant's volumes."""
    return queries.volumes(query)


@operator_route("DELETE operator/volumes/{volume_id}", Scope.OPERATOR_WRITE)
def delete_tenants_volume(actor: Actor, volume_id: str) -> None:
    """Delete a tenant's volume and its files, for good.

    Its owner is told. Stopped workloads that name it cannot start until there is a volume of that name again.
    """
    volumes.delete_as_operator(volume_id, actor=actor)


@operator_route.paged("GET operator/mounts", Scope.OPERATOR_READ, wire.OperatorMount, queries.describe_operator_mounts)
def list_all_mounts(actor: Actor) -> QuerySet[Mount]:
    """List mounts, with their grants."""
    return queries.mounts()


@operator_route("POST operator/mounts", Scope.OPERATOR_WRITE, wire.OperatorMount, status=201)
def create_mount(actor: Actor, body: wire.MountDraft) -> wire.OperatorMount:
    """Publish a folder, an NFS export or a Lustre file system to some tenants."""
    return queries.describe_operator_mounts([mounts.create_mount(body, actor=actor)])[0]


@operator_route("PATCH operator/mounts/{mount_id}", Scope.OPERATOR_WRITE, wire.OperatorMount)
def change_mount(actor: Actor, mount_id: str, body: wire.MountChange) -> wire.OperatorMount:
    """Change a mount, or who has it."""
    return queries.describe_operator_mounts([mounts.change_mount(mount_id, body, actor=actor)])[0]


@operator_route("DELETE operator/mounts/{mount_id}", Scope.OPERATOR_WRITE)
def delete_mount(actor: Actor, mount_id: str) -> None:
    """Withdraw a mount from everyone, stopping the workloads that use it."""
    mounts.delete_mount(mount_id, actor=actor)
