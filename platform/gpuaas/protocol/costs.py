"""The cost explorer and the waste report, as the REST API has them."""

from datetime import date
from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from gpuaas.protocol.fields import Email, Input, Name, Slug, matching
from gpuaas.protocol.node import Id
from gpuaas.protocol.resource import Day, Resource

Grouping = Literal["member", "cost_centre", "gpu_type", "offer", "api_key", "workload"]
BilledSku = Annotated[
    str,
    StringConstraints(max_length=72),
    matching(
        r"(volume:|unfilled:)?[a-z0-9]([a-z0-9.-]*[a-z0-9])?",
        "an offer's id, unfilled: and an offer's id, or volume: and a volume type's id",
    ),
]


class Period(Input):
    starts_on: Day | None = Field(None, description="The first UTC day. By default, the first of `ends_on`'s month.")
    ends_on: Day | None = Field(None, description="The last UTC day that counts. By default, today.")


class CostFilter(Input):
    member: Email | None = None
    cost_centre: Name | None = None
    gpu_type: Slug | None = None
    offer: BilledSku | None = Field(None, description="Or such as `volume:local`, or `unfilled:` and an offer.")
    api_key: Id | None = Field(None, description="A key's id.")
    workload: Id | None = Field(None, description="A workload's id, or a volume's.")


class CostQuery(CostFilter, Period):
    step: Literal["day", "month"] = Field("day", description="A period has at most 366 days, or 36 months.")
    group_by: Grouping = "member"
    groups: int = Field(10, ge=1, le=50, description="How many of the dearest are told apart.")


class Spend(Resource):
    total_micros: int
    gpu_ms: int = Field(description="Whole GPUs × time, with unfilled parts. Volumes and commitments' fees add none.")
    step_micros: list[int] = Field(description="One for each of `steps`.")


class CostGroup(Spend):
    key: str = Field(description="What the filter of the same name takes. Empty: the use that has none.")
    name: str


class Costs(Spend):
    """Use at its price, before granted credit and tax, up to this millisecond."""

    currency: str
    starts_on: date
    ends_on: date
    step: str
    group_by: str
    steps: list[date] = Field(description="Each day, or the first day of each month.")
    groups: list[CostGroup] = Field(description="The dearest first.")
    others: Spend | None = Field(description="All further groups together.")


class Allocation(Resource):
    """allocated = busy + idle + unmeasured, in whole GPUs × time."""

    allocated_gpu_ms: int
    busy_gpu_ms: int = Field(description="Measured time, weighted by the GPUs' utilisation.")
    idle_gpu_ms: int
    unmeasured_gpu_ms: int = Field(description="With no reading. It is never counted as idle.")
    busy_percent: float | None = Field(description="Of the measured time.")
    energy_kwh: float | None = Field(description="Drawn by the GPUs alone. Null if none reported its power.")
    idle_cost_micros: int = Field(description="The idle time at its price, even where a commitment paid for it.")
    unfilled_gpu_ms: int = Field(description="Of the allocated time: the parts of closed cards that no fraction had.")
    unfilled_cost_micros: int = Field(description="That time at its price.")
    simulated: bool = Field(description="Whether any of the GPUs, and so their readings, were simulated.")


class MemberAllocation(Allocation):
    member: str


class WorkloadAllocation(MemberAllocation):
    id: str
    name: str


class Waste(Allocation):
    currency: str
    starts_on: date
    ends_on: date
    members: list[MemberAllocation] = Field(description="The 200 with the dearest idle time.")
    workloads: list[WorkloadAllocation] | None = Field(
        description="The 20 with the dearest idle time. Null without the scope `workloads:read`."
    )
