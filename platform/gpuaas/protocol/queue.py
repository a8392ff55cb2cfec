"""Pools' queues, and tenants' shares of them, as the REST API has them."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from gpuaas.protocol.fields import Input, Slug
from gpuaas.protocol.resource import Resource
from gpuaas.protocol.workloads import TimeRange

Span = Literal["hour", "day", "week", "month"]


class TenantShare(Resource):
    tenant: str
    name: str
    used_gpus: float
    waiting_gpus: float
    guarantee_gpus: float = Field(description="As in force: with dedicated nodes, and shrunk if capacity is short.")
    borrowed_gpus: float = Field(description="What it uses beyond its guarantees.")
    entitled_gpus: float = Field(description="Its guarantee and its part of the rest, but no more than it wants.")


class WaitingWorkload(Resource):
    id: str
    name: str
    tenant: str
    owner: str
    kind: str
    gpu_type: str
    gpus: int
    isolation: str
    gpu_memory_mib: int | None = Field(description="Of its slice or fraction. Null for whole GPUs.")
    nodes: int
    preemptible: bool
    priority: str
    preemptions: int
    position: int = Field(description="In its tenant's queue, from 1.")
    queued_at: datetime
    reason: str
    expected_start: TimeRange | None


class PoolQueue(Resource):
    pool: str
    order: str
    capacity_gpus: float = Field(description="On nodes that are in service.")
    free_gpus: float
    lent_gpus: float = Field(description="Idle guarantees that other tenants are using.")
    waiting_count: int = Field(description="Of the tenants shown, with those that `waiting` leaves out.")
    tenants: list[TenantShare]
    waiting: list[WaitingWorkload] = Field(description="By position, then by age. The first 100.")


class Queue(Resource):
    pools: list[PoolQueue]


class FairnessOptions(Input):
    pool: Slug = "default"
    span: Span = "hour"


class ShareSeries(Resource):
    """Each list has a mean for each moment of `at`."""

    tenant: str
    name: str
    used_gpus: list[float]
    entitled_gpus: list[float]
    guarantee_gpus: list[float]


class Fairness(Resource):
    pool: str
    span: str
    step_s: int
    at: list[datetime] = Field(description="The start of each step that has a sample, oldest first.")
    tenants: list[ShareSeries]
