"""Pools and nodes, as the REST API has them."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from gpuaas.protocol.fields import Image, Input, Name, Note, RunSeconds, Slug
from gpuaas.protocol.resource import Resource
from gpuaas.protocol.spec import IdleSeconds


class Pool(Resource):
    id: str
    default_image: str
    max_grace_s: int
    default_run_s: int | None
    max_run_s: int | None
    max_idle_s: int | None = Field(description="If set, every instance stops when it has been idle this long.")
    preemptible_by_default: bool
    preemptible_discount_percent: int
    order: str = Field(description="`predictive` or `fifo`.")
    min_run_s: float = Field(description="No run is evicted sooner after it was placed.")
    half_life_s: float = Field(description="How long past use counts against a tenant or a user.")


class PoolChange(Input):
    """Null clears a time limit, and puts `order`, `min_run_s` or `half_life_s` back to the scheduler's default."""

    default_image: Image | None = None
    max_grace_s: int | None = Field(None, ge=0, le=86_400)
    default_run_s: RunSeconds | None = None
    max_run_s: RunSeconds | None = None
    max_idle_s: IdleSeconds | None = None
    preemptible_by_default: bool | None = None
    preemptible_discount_percent: int | None = Field(None, ge=0, le=100)
    order: Literal["predictive", "fifo"] | None = None
    min_run_s: float | None = Field(None, ge=0, le=7 * 86_400)
    half_life_s: float | None = Field(None, ge=1, le=365 * 86_400)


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
    dedicated_to: str | None = Field(description="The slug of the only tenant whose work is placed on it.")
    rented_micros_per_hour: int | None = Field(description="Null if it is owned.")
    spot: bool
    runtime: str
    simulated: bool
    agent_version: str
    driver_version: str
    cpu_milli: int
    memory_mib: int
    disk_mib: int
    volume_mib: int = Field(description="Its room for node-local volumes.")
    address: str | None = Field(description="Where other nodes reach it.")
    warnings: list[str]
    last_seen_at: datetime
    drain_by: datetime | None
    devices: list[Device]


class NodeChange(Input):
    name: Name | None = None
    dedicated_to: Slug | None = Field(None, description="A tenant's slug. Null shares the node again.")


class Drain(Input):
    within_s: int = Field(0, ge=0, le=30 * 86_400, description="How long workloads may go on before they are stopped.")
    reason: Note = Field("", description="The workloads' owners see it.")


class Removal(Input):
    force: bool = Field(False, description="Remove it even though workloads, or stopped workloads' files, are on it.")
