"""How fast a workload would be on each size: as measured, or else by the catalog, scaled to what was measured."""

import math
from collections.abc import Iterable, Mapping, Sequence
from statistics import geometric_mean
from typing import NamedTuple

from gpuaas.scheduler.model import WHOLE
from gpuaas.scheduler.sizing.profile import Profile, Size, Trial, by_size, mean_of, timed

# Both are spreads of the logarithm of a speed. Larger ones try more sizes, and pay for more bad tries.
_CATALOG_DOUBT = 0.4
_RUN_DOUBT = 0.05
_USUAL_BUSY = 0.5  # of the time, on a whole card: assumed of work that a part can hold, until it is measured

Edges = Mapping[str, float]  # by GPU type, a factor on the speed that the catalog gives it


class Speed(NamedTuple):
    value: float  # only its ratio to the other sizes' has a meaning
    doubt: float
    measured: bool


def estimate(sizes: Sequence[Size], profile: Profile, edges: Edges | None = None) -> dict[Size, Speed]:
    catalog = _Catalog([*sizes, *(each.size for each in profile)], edges or {})
    measured = by_size(timed(profile))
    throughputs = {
        size: geometric_mean(each.tally.throughput.value or 0 for each in trials) for size, trials in measured.items()
    }

    def speed(size: Size) -> Speed:
        if size in measured:
            return Speed(throughputs[size], _RUN_DOUBT / math.sqrt(len(measured[size])), measured=True)
        if measured:
            nearest = catalog.nearest(measured, size)
            guess = throughputs[nearest] * catalog.speed_up(measured[nearest], size)
        elif watched := by_size(each for each in profile if each.tally.utilization.count):
            guess = geometric_mean(catalog.speed_up(trials, size) for trials in watched.values())
        else:
            guess = catalog.card(size) * _amdahl(_USUAL_BUSY, WHOLE / size.compute_milli)
        tries = sum(each.size == size for each in profile)  # it may always fail there, and so never be measured
        return Speed(guess, _CATALOG_DOUBT / (1 + tries), measured=False)

    return {size: speed(size) for size in sizes}


class _Catalog:
    """A card that lacks a figure is taken to be like the others."""

    def __init__(self, sizes: Sequence[Size], edges: Edges) -> None:
        self._edges = edges
        self._tflops = geometric_mean({each.tflops for each in sizes if each.tflops} or [1])
        self._bandwidth = geometric_mean({each.bandwidth_gb_per_s for each in sizes if each.bandwidth_gb_per_s} or [1])

    def card(self, size: Size, memory_bound: float = 0.5) -> float:
        tflops, bandwidth = size.tflops or self._tflops, size.bandwidth_gb_per_s or self._bandwidth
        edge = self._edges.get(size.gpu_type, 1)
        return edge * math.pow(tflops, 1 - memory_bound) * math.pow(bandwidth, memory_bound)

    def nearest(self, sizes: Iterable[Size], size: Size) -> Size:
        """The less a guess has to bridge, the better it is."""

        def distance(other: Size) -> tuple[bool, float]:
            ratio = self.card(other) * other.compute_milli / (self.card(size) * size.compute_milli)
            return other.gpu_type != size.gpu_type, abs(math.log(ratio))

        return min(sizes, key=distance)

    def speed_up(self, trials: Sequence[Trial], size: Size) -> float:
        """From the size of these trials to another."""
        old = trials[0].size
        utilization = mean_of(each.tally.utilization.value for each in trials)
        bandwidth = mean_of(each.tally.bandwidth.value for each in trials)
        busy = 1 if utilization is None else min(1, utilization / 100)
        memory_bound = min(1, bandwidth / utilization) if utilization and bandwidth is not None else 0.5
        old_milli = WHOLE if old.is_fraction else old.compute_milli  # a fraction's utilisation is of its whole card
        slowdown = self.card(old, memory_bound) * old_milli / (self.card(size, memory_bound) * size.compute_milli)
        return _amdahl(busy, slowdown)


def _amdahl(busy: float, slowdown: float) -> float:
    """The speed that is left, when only the time in which the GPU is busy grows."""
    return 1 / (1 - busy + busy * slowdown)
