"""What one kind of work will want a boot's time from now: from its arrivals, its patterns and its predicted ends."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np

from gpuaas.scheduler.model import Shape
from gpuaas.scheduler.scaling.arrivals import TICK_S, Arrivals
from gpuaas.scheduler.scaling.swings import Swings, chances_of_rise

# The chances that are given to a daily or weekly pattern's coming again, and to demand's coming back after a dip.
# Higher warms for them at a lower eagerness.
_PATTERN_CHANCE, _DIP_CHANCE = 0.4, 0.3
# A rise is expected again only if it has lasted for more than this many boots in all. One burst says nothing.
_REPEATS = 2
# No more is expected back after a dip than has come at once in this time.
_LATELY_TICKS = 30


@dataclass(frozen=True)
class Forecast:
    preemptible: bool
    shape: Shape
    change_gpus: float  # the expected change in demand
    # The chances that it wants 1, 2, 3... GPUs more than it has now. A node that is there is judged by `soon`. One that
    # has yet to boot is judged by `later`, when dips are over and runs have ended.
    soon: Sequence[float]
    later: Sequence[float]


def forecast(
    arrivals: Arrivals, swings: Swings, now: float, *, preemptible: bool, ending_gpus: float, waiting_gpus: int
) -> Forecast:
    """`ending_gpus` are those that its runs are expected to free within a boot."""
    shape, new_gpus = arrivals.usual_shape, arrivals.expected_gpus(now)
    pattern_gpus = max(0, arrivals.pattern_gpus(now) - waiting_gpus)
    rising, dip_gpus = [], 0
    if arrivals.is_flowing(now):
        # Only work that started bears a rise out, so launching and cancelling keeps nothing warm.
        rises, started = swings.rises(now, arrivals.lead_s), arrivals.recent_gpus(now)
        repeated = min(_REPEATS * (math.ceil(arrivals.lead_s / TICK_S) + 1), len(rises) - 1)
        most_gpus = min(np.sort(each)[-1 - repeated] for each in (rises, started))
        rising = chances_of_rise(rises, max(shape.gpus, int(most_gpus)))
        dip_gpus = min(swings.dip_gpus(now), max(shape.gpus, int(started[:_LATELY_TICKS].max())))
    pattern = [_PATTERN_CHANCE] * pattern_gpus
    freed_gpus = int(max(0, ending_gpus - new_gpus))
    return Forecast(
        preemptible,
        shape,
        new_gpus + pattern_gpus - ending_gpus,
        soon=_likelier([max([_DIP_CHANCE, *rising[:1]])] * dip_gpus + rising, pattern),
        later=_likelier(rising, pattern)[freed_gpus:],
    )


def _likelier(first: Sequence[float], second: Sequence[float]) -> list[float]:
    return [max(pair) for pair in zip_longest(first, second, fillvalue=0)]
