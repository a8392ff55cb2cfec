"""Made-up GPUs for the demo."""

import json
import math
import random
import time
import uuid
from collections.abc import Callable
from pathlib import Path

from gpuaas.agent.files import save_json
from gpuaas.agent.findings import Finding
from gpuaas.agent.options import Simulation
from gpuaas.protocol.node import Gpu, GpuSample

# How long each reading takes to get about two thirds of the way to a new level.
LOAD_LAG_S = 1.2
MEMORY_LAG_S = 6
HEAT_LAG_S = 20


class SimulatedDevices:
    def __init__(self, simulation: Simulation, state_dir: Path, now_s: Callable[[], float] = time.monotonic) -> None:
        self._simulation = simulation
        self._seed_path = state_dir / "simulation.json"
        self._now_s = now_s
        self._gpus: list[_SimulatedGpu] = []

    def discover(self) -> tuple[list[Gpu], str, list[Finding]]:
        if not self._seed_path.exists():
            save_json(self._seed_path, {"seed": str(uuid.uuid4())})
        seed = uuid.UUID(json.loads(self._seed_path.read_text())["seed"])
        model, memory_mib = self._simulation.model, self._simulation.memory_mib
        gpus = [
            Gpu(uuid=f"GPU-{uuid.uuid5(seed, f'{model}/{index}')}", index=index, model=model, memory_mib=memory_mib)
            for index in range(self._simulation.count)
        ]
        self._gpus = [_SimulatedGpu(gpu, self._now_s()) for gpu in gpus]
        return gpus, "", [Finding("ok", f"{len(gpus)} × {model}, simulated.")]

    def sample(self, busy_uuids: set[str]) -> list[GpuSample]:
        now_s = self._now_s()
        return [gpu.sample(now_s, busy=gpu.uuid in busy_uuids) for gpu in self._gpus]


class _SimulatedGpu:
    def __init__(self, gpu: Gpu, now_s: float) -> None:
        self.uuid = gpu.uuid
        self._memory_mib = gpu.memory_mib
        self._peak_watts = min(700, max(70, gpu.memory_mib / 120))  # larger cards draw more
        seeded = random.Random(gpu.uuid)
        self._waves = [
            (height, period_s * seeded.uniform(0.8, 1.25), seeded.uniform(0, math.tau))
            for height, period_s in ((0.08, 53), (0.06, 17), (0.04, 6.5))
        ]
        self._usual_load = seeded.uniform(0.76, 0.86)
        self._usual_fill = seeded.uniform(0.6, 0.88)
        self._load = self._fill = self._heat = 0.0
        self._sampled_s = now_s

    def sample(self, now_s: float, *, busy: bool) -> GpuSample:
        elapsed_s, self._sampled_s = now_s - self._sampled_s, now_s

        def approach(level: float, target: float, lag_s: float) -> float:
            return target + (level - target) * math.exp(-elapsed_s / lag_s)

        if busy:
            wander = sum(height * math.sin(math.tau * now_s / period_s + at) for height, period_s, at in self._waves)
            self._load = approach(self._load, min(1, self._usual_load + wander), LOAD_LAG_S)
            self._fill = approach(self._fill, self._usual_fill + wander / 8, MEMORY_LAG_S)
        else:
            self._load = self._fill = 0
        self._heat = approach(self._heat, self._load, HEAT_LAG_S)
        return GpuSample(
            uuid=self.uuid,
            utilization_percent=round(100 * self._load, 1),
            memory_used_mib=round(self._memory_mib * self._fill),
            power_watts=round(self._peak_watts * (0.1 + 0.88 * self._load), 1),
            temperature_celsius=round(31 + 47 * self._heat, 1),
        )
