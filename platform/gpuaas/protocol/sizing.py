"""How a workload's offer is chosen, and what its earlier runs have shown."""

import math
from typing import Annotated

from pydantic import Field

from gpuaas.protocol.fields import matching
from gpuaas.protocol.resource import Resource

AUTO = "auto"
GpuMemory = Annotated[str, matching(r"auto|[0-9]{1,7}(\.[0-9]{1,3})? ?[MG]i?B", "`auto`, or a size such as 20GiB")]
_MIB = {"MiB": 1, "GiB": 1024, "MB": 10**6 / 2**20, "GB": 10**9 / 2**20}


def gpu_memory_mib(size: str) -> int:
    unit = size.lstrip("0123456789. ")
    return math.ceil(float(size.removesuffix(unit)) * _MIB[unit])


class Choice(Resource):
    offer: str
    total_micros_per_hour: int = Field(description="The most that it costs, with any unfilled part of its card.")
    speed: float = Field(description="Beside the fastest of the choices, which has 1.")
    measured: bool = Field(description="Whether the speed is from its own runs, or from the catalog's figures.")


class Sizing(Resource):
    """For a workload that left its offer to the platform."""

    prefer: str
    gpu_types: list[str]
    gpu_memory: str | None
    least_gpu_memory_mib: int
    max_price_micros_per_hour: int | None
    choices: list[Choice] = Field(description="Best first. While it waits, it takes the first that has room.")
    reason: str


class Measure(Resource):
    """What a recurring workload did on one offer, at one precision. A null is unknown."""

    offer: str
    gpu_type: str
    precision: str | None
    runs: int
    utilization_percent: float | None
    bandwidth_percent: float | None
    peak_memory_mib: int | None = Field(description="On one GPU.")
    throughput: float | None = Field(description="For each unit, as the workload reports it.")
    throughput_unit: str | None
    simulated: bool


class Suggestion(Resource):
    offer: str
    total_micros_per_hour: int
    saving_percent: int
    reason: str


class Profile(Resource):
    measures: list[Measure]
    suggestion: Suggestion | None = Field(description="A cheaper size that would do.")
