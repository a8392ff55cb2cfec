"""What the scheduler is told about one pool. GPUs are counted in thousandths."""

from collections.abc import Mapping
from dataclasses import dataclass

WHOLE = 1000


@dataclass(frozen=True, slots=True)
class Shape:
    """What a request needs on each of its nodes."""

    gpu_type: str
    gpus: int
    gpu_milli: int = WHOLE  # of each of those GPUs
    cpu_milli: int = 0
    memory_mib: int = 0
    disk_mib: int = 0


@dataclass(frozen=True, slots=True)
class Request:
    id: str
    tenant: str
    shape: Shape
    nodes: int = 1
    pinned: tuple[str, ...] = ()  # the nodes that hold its files, by rank

    @property
    def gpu_milli(self) -> int:
        return self.nodes * self.shape.gpus * self.shape.gpu_milli


@dataclass(frozen=True, slots=True)
class Device:
    id: str
    gpu_type: str
    free_milli: int = WHOLE


@dataclass(frozen=True, slots=True)
class Node:
    """A node that takes new work, and what is left of it."""

    id: str
    devices: tuple[Device, ...]
    free_cpu_milli: int = 0
    free_memory_mib: int = 0
    free_disk_mib: int = 0


@dataclass(frozen=True, slots=True)
class Tenant:
    limit_milli: int
    guarantee_milli: int = 0
    weight: int = 1
    used_milli: int = 0  # in this pool
    used_elsewhere_milli: int = 0
    funded: bool = True


@dataclass(frozen=True, slots=True)
class Snapshot:
    nodes: tuple[Node, ...]
    tenants: Mapping[str, Tenant]
    waiting: tuple[Request, ...]  # oldest first
