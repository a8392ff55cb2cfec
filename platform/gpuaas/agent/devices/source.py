"""What the agent needs from a node's GPUs."""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple, Protocol

from gpuaas.agent.findings import Finding
from gpuaas.protocol.node import Fraction, Gpu, GpuError, GpuSample, PartSample, Slice


class Discovery(NamedTuple):
    gpus: list[Gpu]
    mig_gpus: list[Gpu]
    driver_version: str
    findings: list[Finding]


class Use(NamedTuple):
    """A running rank on one card."""

    rank_id: str
    uuid: str
    part: Slice | Fraction | None
    pids: Callable[[], Collection[int] | None]  # it may block. None: unknown


class Readings(NamedTuple):
    gpus: list[GpuSample]
    parts: list[PartSample]


class MigMode(NamedTuple):
    current: bool
    pending: bool  # what the next reset brings


class Symptoms(NamedTuple):
    events: list[GpuError]  # since the last call
    levels: dict[GpuError, int]  # counters and flags, which last until a reset. One that cannot be read is left out


class Devices(Protocol):
    """Every call may block, and may come from any thread.

    Those that change a card raise `AgentError`. The others do not raise for a broken GPU or driver.
    """

    def discover(self) -> Discovery: ...

    def sample(self, uses: Sequence[Use]) -> Readings: ...

    def symptoms(self) -> Symptoms: ...

    def mig_mode(self, uuid: str) -> MigMode | None:
        """None if the card does not answer."""

    def switch_mig(self, uuid: str, on: bool) -> None:
        """The new mode may only be pending afterwards."""

    def has_slice(self, uuid: str, part: Slice) -> bool: ...

    def make_slice(self, uuid: str, part: Slice) -> str:
        """Gives the UUID of the MIG device. After a failure, `destroy_slice` clears away what was made."""

    def destroy_slice(self, uuid: str, part: Slice) -> bool:
        """False if the card does not answer."""
