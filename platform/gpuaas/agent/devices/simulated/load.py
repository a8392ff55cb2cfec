"""Readings that warm up and wander like those of real work."""

import math
import random
from collections.abc import Sequence

from gpuaas.protocol.node import Fraction, Gpu, GpuSample, PartSample, Slice

# How long each reading takes to get about two thirds of the way to a new level.
LOAD_LAG_S = 1.2
MEMORY_LAG_S = 6
HEAT_LAG_S = 20


class Work:
    """One rank on one card."""

    def __init__(self, rank_id: str, gpu: Gpu, part: Slice | Fraction | None) -> None:
        self.part = part
        self._rank_id = rank_id
        self._compute_share, self._memory_mib = _size_of(part, gpu)
        seeded = random.Random(f"{gpu.uuid}/{rank_id}")
        self._waves = [
            (height, period_s * seeded.uniform(0.8, 1.25), seeded.uniform(0, math.tau))
            for height, period_s in ((0.08, 53), (0.06, 17), (0.04, 6.5))
        ]
        self._usual_load = seeded.uniform(0.76, 0.86)
        self._usual_fill = seeded.uniform(0.6, 0.88)
        self._memory_bound = seeded.uniform(0.35, 0.7)
        self._load = self._fill = 0.0

    @property
    def card_load(self) -> float:
        return self._load * self._compute_share

    @property
    def card_bandwidth(self) -> float:
        return self.card_load * self._memory_bound

    @property
    def used_mib(self) -> int:
        return round(self._memory_mib * self._fill)

    def advance(self, now_s: float, elapsed_s: float) -> None:
        wander = sum(height * math.sin(math.tau * now_s / period_s + at) for height, period_s, at in self._waves)
        self._load = _approach(self._load, min(1, self._usual_load + wander), elapsed_s / LOAD_LAG_S)
        self._fill = _approach(self._fill, self._usual_fill + wander / 8, elapsed_s / MEMORY_LAG_S)

    def sample(self) -> PartSample:
        load = self._load if isinstance(self.part, Slice) else self.card_load
        return PartSample(
            rank_id=self._rank_id,
            utilization_percent=_percent(load),
            memory_used_mib=self.used_mib,
            bandwidth_percent=_percent(load * self._memory_bound),
        )


class Board:
    """A card, with all the work on it."""

    def __init__(self, gpu: Gpu) -> None:
        self.gpu = gpu
        self._peak_watts = min(700, max(70, gpu.memory_mib / 120))  # larger cards draw more
        self._heat = 0.0

    def sample(self, works: Sequence[Work], elapsed_s: float, *, sliced: bool) -> GpuSample:
        """Like a real card, one in MIG mode does not tell how busy it is."""
        load = min(1, sum(work.card_load for work in works))
        self._heat = _approach(self._heat, load, elapsed_s / HEAT_LAG_S)
        return GpuSample(
            uuid=self.gpu.uuid,
            utilization_percent=None if sliced else _percent(load),
            memory_used_mib=sum(work.used_mib for work in works),
            power_watts=round(self._peak_watts * (0.1 + 0.88 * load), 1),
            temperature_celsius=round(31 + 47 * self._heat, 1),
            bandwidth_percent=None if sliced else _percent(sum(work.card_bandwidth for work in works)),
        )


def _size_of(part: Slice | Fraction | None, gpu: Gpu) -> tuple[float, int]:
    """Its share of the card's compute, and its memory."""
    if isinstance(part, Slice):
        profile = next(profile for profile in gpu.mig_profiles if profile.name == part.profile)
        return profile.compute_slices / max(each.compute_slices for each in gpu.mig_profiles), profile.memory_mib
    if isinstance(part, Fraction):
        return min(part.compute_percent / 100, part.memory_mib / gpu.memory_mib), part.memory_mib
    return 1, gpu.memory_mib


def _approach(level: float, target: float, lags: float) -> float:
    return target + (level - target) * math.exp(-lags)


def _percent(share: float) -> float:
    return round(100 * min(1, share), 1)
