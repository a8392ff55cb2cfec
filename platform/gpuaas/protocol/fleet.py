"""Pools and nodes, as the REST API has them."""

from datetime import datetime

from pydantic import Field

from gpuaas.protocol.fields import Image, Input, Name, Note, Slug
from gpuaas.protocol.resource import Resource


class Pool(Resource):
    id: str
    default_image: str
    max_grace_s: int


class PoolChange(Input):
    default_image: Image | None = None
    max_grace_s: int | None = Field(None, ge=0, le=86_400)


class PoolDraft(PoolChange):
    id: Slug


class JoinTokenDraft(Input):
    pool: Slug = "default"


class JoinToken(Resource):
    shown_once = ("token", "command")
    token: str | None = Field(description="Good for one node. Shown once.")
    command: str | None = Field(description="To run on the node. Shown once.")
    pool: str
    expires_at: datetime


class Booking(Resource):
    tenant: str
    workload_id: str
    workload_name: str
    gpu_milli: int = Field(description="Thousandths of the GPU.")


class Device(Resource):
    uuid: str
    index: int
    gpu_type: str
    memory_mib: int
    present: bool = Field(description="False once the node no longer reports it.")
    bookings: list[Booking]
    utilization_percent: float | None = Field(description="The latest reading, if there is a recent one.")
    memory_used_mib: float | None


class Node(Resource):
    id: str
    name: str
    pool: str
    state: str = Field(description="`ready`, `cordoned`, `draining`, `lost` or `removed`.")
    runtime: str
    simulated: bool
    agent_version: str
    driver_version: str
    cpu_milli: int
    memory_mib: int
    disk_mib: int
    warnings: list[str]
    last_seen_at: datetime
    drain_by: datetime | None
    devices: list[Device]


class NodeChange(Input):
    name: Name


class Drain(Input):
    within_s: int = Field(0, ge=0, le=30 * 86_400, description="How long workloads may go on before they are stopped.")
    reason: Note = Field("", description="The workloads' owners see it.")


class Removal(Input):
    force: bool = Field(False, description="Remove it even though workloads, or stopped workloads' files, are on it.")
