"""Volumes and mounts, as the REST API has them."""

from datetime import datetime
from typing import Annotated

from pydantic import Field

from gpuaas.protocol.fields import Input, Slug
from gpuaas.protocol.resource import Resource

Gibibytes = Annotated[int, Field(ge=1, le=1 << 20)]


class VolumeType(Resource):
    id: str
    name: str
    shared: bool = Field(description="Whether every node can reach it. If not, it pins workloads to one node.")
    max_size_gib: int
    price_micros_per_gib_hour: int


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
