"""The autoscaler's words. Times are seconds since 1970, since demand follows the day and the week."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal


@dataclass(frozen=True)
class Listing:
    """A kind of node that can be rented in one zone and market. Sizes are what workloads can use of it."""

    id: str
    gpu_type: str
    gpus: int
    zone: str
    spot: bool
    micros_per_hour: int
    boot_s: float
    cpu_milli: int = 0
    memory_mib: int = 0
    disk_mib: int = 0


@dataclass(frozen=True)
class Rental:
    id: str
    listing: Listing
    ordered_at: float
    node: str | None = None  # its id in the snapshot, once it has joined
    idle_since: float | None = None  # None while it boots, and while anything runs on it
    leaving: bool = False  # under notice, or being emptied: it takes no more work
    kept: bool = False  # it holds the only copy of someone's files, so it cannot be given back or emptied


@dataclass(frozen=True)
class Market:
    """What is rented, what could be, and what stands in the way."""

    listings: Sequence[Listing]
    rentals: Sequence[Rental] = ()
    # What the operator's caps leave for new rentals.
    nodes_left: float = math.inf
    micros_per_hour_left: float = math.inf
    # By tenant: the most that the first hours of the nodes newly rented for it may cost. Absent: no limit.
    allowance_micros: Mapping[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class ScalingPolicy:
    # "reactive" is the baseline: rent for what is waiting, and give a node back after ten idle minutes.
    mode: Literal["predictive", "reactive"] = "predictive"
    # The one setting. 0 keeps nothing warm and pays least; 1 keeps the most warm and waits least.
    eagerness: float = 0.5


class Hindrance(StrEnum):
    """Why no node is rented for a request that needs one."""

    CAP = "cap"
    ALLOWANCE = "allowance"
    SOLD_OUT = "sold_out"  # every listing that fits it was refused lately


@dataclass(frozen=True)
class Order:
    listing: Listing
    for_requests: tuple[str, ...] = ()  # empty: for the warm pool, or to move work onto


@dataclass
class Scaling:
    orders: list[Order] = field(default_factory=list)
    awaited: dict[str, str] = field(default_factory=dict)  # by request: the booting rental that it counts on
    hindered: dict[str, Hindrance] = field(default_factory=dict)  # by request
    releases: list[str] = field(default_factory=list)  # rentals that are idle, or still booting and not needed
    vacates: list[str] = field(default_factory=list)  # rentals to close and empty: all their work is resumable
    # By GPU type: the GPUs that work holds or could take now, and those that it is expected to a boot's time from now.
    demand_gpus: dict[str, float] = field(default_factory=dict)
    forecast_gpus: dict[str, float] = field(default_factory=dict)
    wake_at: float | None = None
