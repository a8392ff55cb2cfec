import json
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any
from uuid import UUID, uuid4, uuid5

from gpuaas.agent.devices.simulated.load import Board, Work
from gpuaas.agent.devices.simulated.models import simulated_gpu
from gpuaas.agent.devices.source import Discovery, MigMode, Readings, Symptoms, Use
from gpuaas.agent.errors import AgentError
from gpuaas.agent.files import load_for_boot, save_for_boot, save_json
from gpuaas.agent.findings import Finding
from gpuaas.agent.options import Simulation
from gpuaas.protocol.node import Slice


class SimulatedDevices:
    """As on an H100, MIG mode and slices outlast the agent but not a reboot."""

    def __init__(self, simulation: Simulation, state_dir: Path, now_s: Callable[[], float] = time.monotonic) -> None:
        self._simulation = simulation
        self._seed_path = state_dir / "simulation.json"
        self._layouts_path = state_dir / "simulated-mig.json"
        self._layouts: dict[str, list[Any]] = load_for_boot(self._layouts_path)  # each MIG card's slices
        self._changing = threading.Lock()
        self._now_s = now_s
        self._sampled_s = now_s()
        self._boards: dict[str, Board] = {}
        self._works: dict[tuple[str, str], Work] = {}  # by card and rank

    def discover(self) -> Discovery:
        simulation = self._simulation
        if not self._boards:
            if not self._seed_path.exists():
                save_json(self._seed_path, {"seed": str(uuid4())})
            seed = UUID(json.loads(self._seed_path.read_text())["seed"])
            uuids = [f"GPU-{uuid5(seed, f'{simulation.model}/{index}')}" for index in range(simulation.count)]
            self._boards = {uuid: Board(simulated_gpu(simulation, uuid, index)) for index, uuid in enumerate(uuids)}
        whole = [board.gpu for uuid, board in self._boards.items() if uuid not in self._layouts]
        sliced = [board.gpu for uuid, board in self._boards.items() if uuid in self._layouts]
        return Discovery(whole, sliced, "", [Finding("ok", f"{simulation.count} × {simulation.model}, simulated.")])

    def sample(self, uses: Sequence[Use]) -> Readings:
        now_s = self._now_s()
        elapsed_s, self._sampled_s = now_s - self._sampled_s, now_s
        self._works = {(use.uuid, use.rank_id): self._work_of(use) for use in uses if use.uuid in self._boards}
        for work in self._works.values():
            work.advance(now_s, elapsed_s)
        gpus = []
        for uuid, board in self._boards.items():
            works = [work for (card, _), work in self._works.items() if card == uuid]
            gpus.append(board.sample(works, elapsed_s, sliced=uuid in self._layouts))
        return Readings(gpus, [work.sample() for work in self._works.values() if work.part])

    def symptoms(self) -> Symptoms:
        return Symptoms([], {})

    def mig_mode(self, uuid: str) -> MigMode | None:
        return MigMode(uuid in self._layouts, uuid in self._layouts) if uuid in self._boards else None

    def switch_mig(self, uuid: str, on: bool) -> None:
        if not self._boards[uuid].gpu.can_mig:
            raise AgentError("the simulated card has no MIG.")
        self._lay_out(uuid, [] if on else None)

    def has_slice(self, uuid: str, part: Slice) -> bool:
        return part.model_dump() in self._layouts.get(uuid, [])

    def make_slice(self, uuid: str, part: Slice) -> str:
        if uuid not in self._layouts or not (places := self._places(uuid, part)):
            raise AgentError("the simulated card has no such placement.")
        if any(places & self._places(uuid, Slice(**other)) for other in self._layouts[uuid]):
            raise AgentError("another slice is in the way.")
        self._lay_out(uuid, [*self._layouts[uuid], part.model_dump()])
        return f"MIG-{uuid5(UUID(uuid.removeprefix('GPU-')), f'{part.profile}/{part.start}')}"

    def destroy_slice(self, uuid: str, part: Slice) -> bool:
        if self.has_slice(uuid, part):
            self._lay_out(uuid, [other for other in self._layouts[uuid] if other != part.model_dump()])
        return True

    def _work_of(self, use: Use) -> Work:
        return self._works.get((use.uuid, use.rank_id)) or Work(use.rank_id, self._boards[use.uuid].gpu, use.part)

    def _places(self, uuid: str, part: Slice) -> set[int]:
        """Empty if the placement is not legal."""
        for profile in self._boards[uuid].gpu.mig_profiles:
            if profile.name == part.profile and part.start in profile.starts:
                return set(range(part.start, part.start + profile.size))
        return set()

    def _lay_out(self, uuid: str, slices: list[Any] | None) -> None:
        with self._changing:
            self._layouts = {card: each for card, each in (self._layouts | {uuid: slices}).items() if each is not None}
            save_for_boot(self._layouts_path, self._layouts)
