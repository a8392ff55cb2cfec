"""All that a cloud must do. Every method may block on the network, and raises only `CloudError`."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Protocol


class Fault(StrEnum):
    CAPACITY = "capacity"  # another zone, type or market may have it
    QUOTA = "quota"  # another zone will not help: the operator must ask for more
    SETUP = "setup"  # credentials, permissions or settings are wrong
    THROTTLE = "throttle"  # the same request will do later
    UNKNOWN = "unknown"  # no answer, or a server's error: the request may have had its effect


class CloudError(Exception):
    def __init__(self, fault: Fault, detail: str) -> None:
        """`detail` is a sentence for the operator, and holds no secret."""
        super().__init__(detail)
        self.fault, self.detail = fault, detail


@dataclass(frozen=True)
class Finding:
    subject: str
    ok: bool
    detail: str


@dataclass(frozen=True)
class MachineType:
    """In one zone and market. Sizes are what the agent will offer to workloads, or slightly less."""

    name: str
    region: str
    zone: str
    spot: bool
    gpu_model: str  # as NVML names it, if that is known
    gpu_memory_mib: int
    gpus: int
    cpu_milli: int
    memory_mib: int
    disk_mib: int
    micros_per_hour: int | None  # None: the cloud gave no price
    currency: str
    boot_s: int


@dataclass(frozen=True)
class LaunchOrder:
    rental_id: str  # the machine is tagged with it, and it is the launch's idempotency token
    machine_type: str
    region: str
    zone: str
    spot: bool
    most_micros_per_hour: int | None  # the operator's cap on one node's price
    join_token: str
    shutdown_after_s: int  # without word from the server


class MachineState(StrEnum):
    ALIVE = "alive"  # anything that is not being ended, stopped machines too
    ENDING = "ending"
    ENDED = "ended"


@dataclass(frozen=True)
class Machine:
    id: str
    region: str
    rental_id: str  # empty if it has our install's tag and no other
    state: MachineState
    reason: str = ""  # why it ended
    taken_back: bool = False  # by the spot market, or for lack of capacity


class Provider(Protocol):
    def check(self) -> list[Finding]:
        """What works and what is missing, without renting anything. It does not raise."""

    def machine_types(self) -> list[MachineType]:
        """All of them, or an error."""

    def prepare(self, order: LaunchOrder) -> dict[str, Any]:
        """The exact request, as JSON, with whatever could change resolved. It has no effect on the cloud."""

    def launch(self, request: Mapping[str, Any]) -> str:
        """The machine's id. However often one prepared request is sent, there is one machine at most."""

    def machines(self, region: str) -> list[Machine]:
        """Every machine there that has this install's tag, or an error. A new one may be missing for minutes."""

    def terminate(self, region: str, machine_id: str) -> None:
        """Asks for its end. A machine that is unknown, or has ended already, is no error."""
