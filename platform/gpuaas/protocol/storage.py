"""Volumes and mounts, as the REST API has them."""

from datetime import datetime
from typing import Annotated

from pydantic import Field

from gpuaas.protocol.fields import Input, Name, Note, Slug
from gpuaas.protocol.resource import Resource
from gpuaas.protocol.sources import Source, SourceDraft

Gibibytes = Annotated[int, Field(ge=1, le=1 << 20)]
TotalGibibytes = Annotated[int, Field(ge=0, le=1 << 30)]
VolumeCount = Annotated[int, Field(ge=0, le=10_000)]
# At most a thousand an hour, so that 30 days of the largest volume still fit a 64-bit column.
GibHourPrice = Annotated[int, Field(ge=0, le=10**9)]
Pools = Annotated[list[Slug], Field(max_length=100)]


class VolumeType(Resource):
    id: str
    name: str
    shared: bool = Field(description="Whether every node can reach it. If not, it pins workloads to one node.")
    max_size_gib: int
    price_micros_per_gib_hour: int = Field(description="After the tenant's discount.")


class Volume(Resource):
    id: str
    name: str
    type: str
    shared: bool
    state: str = Field(description="`ready`, `lost` (its node is gone) or `deleting`. More may be added.")
    size_gib: int
    used_mib: int | None = Field(description="When last measured.")
    node: str | None = Field(description="The one that holds a node-local volume, from its first use.")
    workloads: list[str] = Field(description="The ids of those that name it and have not ended.")
    owner: str
    total_micros_per_hour: int
    cost_micros: int = Field(description="Over its life, up to now.")
    created_at: datetime


class VolumeDraft(Input):
    name: Slug
    size_gib: Gibibytes
    type: Slug = Field("local", description="An `id` from `GET volume-types`.")
    cost_centre: Slug | None = None


class VolumeChange(Input):
    size_gib: Gibibytes = Field(description="A volume can only grow.")


class Mount(Resource):
    """A folder that the operator has published to the tenant."""

    name: str
    description: str
    read_only: bool


# For the operator


class OperatorVolumeType(Resource):
    id: str
    name: str
    shared: bool
    source: Source | None = Field(description="Null for `local`, whose volumes are on the nodes' own disks.")
    pools: list[str] = Field(description="Those whose nodes reach the source.")
    on_rented_nodes: bool = Field(description="For `local`: whether a volume may hold an on-demand rented node.")
    price_micros_per_gib_hour: int | None = Field(description="Tenants cannot use it until it has one.")
    max_size_gib: int
    max_gib_per_tenant: int
    max_gib_by_tenant: dict[str, int] = Field(description="By slug: exceptions to `max_gib_per_tenant`.")
    max_volumes_per_tenant: int
    volumes: int = Field(description="How many there are.")
    total_gib: int


class VolumeTypeDraft(Input):
    """A shared type. Each of its volumes is a folder inside the source."""

    id: Slug
    name: Name
    source: SourceDraft
    pools: Pools = Field(["default"], min_length=1)
    price_micros_per_gib_hour: GibHourPrice
    max_size_gib: Gibibytes = 1024
    max_gib_per_tenant: TotalGibibytes = 2048
    max_gib_by_tenant: dict[Slug, TotalGibibytes] = Field({}, max_length=1000)
    max_volumes_per_tenant: VolumeCount = 50


class VolumeTypeChange(Input):
    """Lower bounds refuse new and larger volumes. They leave those that exist."""

    name: Name | None = None
    source: SourceDraft | None = Field(None, description="No data is moved.")
    pools: Pools | None = Field(None, min_length=1)
    on_rented_nodes: bool | None = None
    price_micros_per_gib_hour: GibHourPrice | None = Field(None, description="Volumes take it within 30 days.")
    max_size_gib: Gibibytes | None = None
    max_gib_per_tenant: TotalGibibytes | None = None
    max_gib_by_tenant: dict[Slug, TotalGibibytes] | None = Field(None, max_length=1000)
    max_volumes_per_tenant: VolumeCount | None = None


class VolumeTypeRemoval(Input):
    force: bool = Field(False, description="Remove it even though deleted volumes' folders have not been erased.")


class OperatorVolume(Volume):
    tenant: str
    node_id: str | None
    holds_rented_node: bool


class VolumeFilter(Input):
    node: Annotated[str, Field(max_length=32, pattern=r"^[a-z0-9_]*$")] | None = Field(None, description="A node's id.")
    tenant: Slug | None = None


class MountGrant(Resource):
    tenant: str
    read_only: bool


class MountGrantDraft(Input):
    tenant: Slug
    read_only: bool = True


class OperatorMount(Resource):
    id: str = Field(description="The name that tenants know it by.")
    description: str
    source: Source
    pools: list[str]
    node: str | None = Field(description="The id of the only node that has it. It pins workloads there.")
    grants: list[MountGrant]


class MountDraft(Input):
    """It has either `pools` or a `node`."""

    id: Slug
    description: Note = ""
    source: SourceDraft
    pools: Pools = []
    node: Name | None = None
    grants: list[MountGrantDraft] = Field([], max_length=1000)


class MountChange(Input):
    """Workloads that run keep the source that they started with."""

    description: Note | None = None
    source: SourceDraft | None = None
    pools: Pools | None = Field(None, description="Giving some takes the place of the `node`, and the other way round.")
    node: Name | None = None
    grants: list[MountGrantDraft] | None = Field(
        None, max_length=1000, description="All of them. One that is dropped or made read-only stops what uses it."
    )
