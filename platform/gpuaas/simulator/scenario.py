"""What a replay is given, and what it gives back. Times are whole seconds."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from gpuaas.scheduler.fairness import Share
from gpuaas.scheduler.model import Node, Quota, Shape

GPU = "gpu"  # the type of every GPU in a history that names none


@dataclass(frozen=True, slots=True)
class Job:
    id: str
    tenant: str
    user: str
    gpus: int  # in all
    submit_s: int
    duration_s: int  # the simulated world knows it; the scheduler learns it when the job ends
    preemptible: bool = False
    resumable: bool = False
    gpu_type: str = GPU
    nodes: int | None = None  # by default, as few as can hold it
    signature: tuple[str, ...] = ()
    priority: int = 0

    def shape(self, node_gpus: int) -> Shape:
        """Where the largest node that it may use has this many GPUs."""
        nodes = self.nodes or math.ceil(self.gpus / node_gpus)
        return Shape(self.gpu_type, math.ceil(self.gpus / nodes), nodes)


@dataclass(frozen=True)
class Scenario:
    nodes: Sequence[Node]
    quotas: Mapping[str, Quota]  # of every tenant that has a job
    jobs: Sequence[Job]  # in order of arrival
    history: Sequence[Job] = ()  # finished before, to learn from


class Stint(NamedTuple):
    """One run on one node."""

    job: str
    node: str
    gpus: int
    start_s: int
    end_s: int


@dataclass(slots=True)
class Outcome:
    job: Job
    first_start_s: int | None = None  # None, like `end_s`, for a job that could never run
    end_s: int | None = None
    restarts: int = 0
    # What its user was told: on first having to wait, and on first starting.
    wait_range_s: tuple[float, float] | None = None
    duration_range_s: tuple[float, float] | None = None
    predicted_duration_s: float | None = None  # the median
    last_duration_s: int | None = None  # of the job of this user that had ended last by then


@dataclass
class Replay:
    outcomes: list[Outcome]
    stints: list[Stint] = field(default_factory=list)
    shares: list[tuple[int, dict[str, Share]]] = field(default_factory=list)  # every ten minutes while there is work
