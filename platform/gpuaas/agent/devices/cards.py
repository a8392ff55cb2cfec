"""Hands cards and slices to ranks, and takes them back."""

import threading
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field

from gpuaas.agent.devices.source import Devices
from gpuaas.agent.errors import AgentError
from gpuaas.agent.files import load_for_boot, save_for_boot
from gpuaas.protocol.node import Assignment, Fraction, Slice


class _Holding(BaseModel):
    uuid: str
    part: Annotated[Slice | Fraction, Field(discriminator="kind")]


class Cards:
    """A slice is noted before it is made, so a crash leaves none that is unknown, and nobody else's is ever destroyed.

    The methods block, except `part_of`, and can safely be called again after a crash.
    """

    def __init__(self, devices: Devices, state_dir: Path, publish: Callable[[], None]) -> None:
        """`publish` lets the runtime learn of a new device."""
        self._devices = devices
        self._publish = publish
        self._path = state_dir / "parts.json"
        self._holdings = {rank_id: _Holding(**fields) for rank_id, fields in load_for_boot(self._path).items()}
        self._noting = threading.Lock()
        self._carving = threading.RLock()  # `publish` reads every card, so no slice may come or go meanwhile
        self._switching: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)  # by card

    def part_of(self, rank_id: str) -> Slice | Fraction | None:
        holding = self._holdings.get(rank_id)
        return holding.part if holding else None

    def claim(self, assignment: Assignment) -> list[str]:
        """Gives the UUIDs of the devices that the rank is to see."""
        part, uuids = assignment.part, assignment.gpu_uuids
        if part and len(uuids) != 1:
            raise AgentError(f"A slice or a fraction is of one GPU, but the workload was given {len(uuids)}.")
        for uuid in uuids:
            self._check_mode(uuid, sliced=isinstance(part, Slice))
        if isinstance(part, Slice):
            return [self._carve(assignment.rank_id, uuids[0], part)]
        if part:
            self._note(assignment.rank_id, _Holding(uuid=uuids[0], part=part))
        return uuids

    def release(self, rank_id: str) -> None:
        """A slice of a card that does not answer stays noted, for `release_orphans`."""
        holding = self._holdings.get(rank_id)
        if holding and isinstance(holding.part, Slice):
            with self._carving:
                if rank_id in self._holdings and self._devices.destroy_slice(holding.uuid, holding.part):
                    self._note(rank_id, None)
        elif holding:
            self._note(rank_id, None)

    def release_orphans(self, is_live: Callable[[str], bool]) -> None:
        for rank_id in self._holdings:
            if not is_live(rank_id):
                self.release(rank_id)

    def switch_mig(self, uuid: str, on: bool, is_idle: Callable[[str], bool]) -> bool:
        """False if the card is in use. A rank that comes meanwhile waits, and then finds the new mode."""
        with self._switching[uuid]:
            if not is_idle(uuid):
                return False
            self._devices.switch_mig(uuid, on)
        return True

    def publish(self) -> None:
        with self._carving:
            self._publish()

    def _check_mode(self, uuid: str, *, sliced: bool) -> None:
        with self._switching[uuid]:
            mode = self._devices.mig_mode(uuid)
        if mode and mode.current and not sliced:
            raise AgentError(f"{uuid} is in MIG mode, so it serves only slices. Start the workload again.")
        if mode and not mode.current and sliced:
            raise AgentError(f"{uuid} is not in MIG mode, so it has no slices. Start the workload again.")

    def _carve(self, rank_id: str, uuid: str, part: Slice) -> str:
        holding = _Holding(uuid=uuid, part=part)
        with self._carving:
            self.release(rank_id)  # made before a crash, and never used
            try:
                if self._devices.has_slice(uuid, part):
                    raise AgentError("another slice is there.")
                for stale in [other for other, held in self._holdings.items() if held == holding]:
                    self._note(stale, None)  # a reset took that slice, and its note must not stand for this one
                self._note(rank_id, holding)
                device = self._devices.make_slice(uuid, part)
                self._publish()
            except AgentError as error:
                raise AgentError(f"Could not make a {part.profile} slice at {part.start} on {uuid}: {error}") from None
        return device

    def _note(self, rank_id: str, holding: _Holding | None) -> None:
        """Replaces the table, so that readers need no lock."""
        with self._noting:
            holdings = {other: held for other, held in (self._holdings | {rank_id: holding}).items() if held}
            save_for_boot(self._path, {other: held.model_dump() for other, held in holdings.items()})
            self._holdings = holdings
