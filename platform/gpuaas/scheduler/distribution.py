"""A distribution of durations, as a histogram whose bins grow by √2 from a second to a year."""

import math
from bisect import bisect_left
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float64]

BINS = 50
EDGES_S: Vector = 2 ** (np.arange(BINS + 1) / 2)
# What it costs to try a job at all. Without it, a small chance of ending within seconds would outrank everything.
_TRIAL_S = 60
# For work that cannot be stopped, time beyond this counts no more: a rare month-long run should not decide its rank.
_HORIZON_S = 2 * 86_400
# By the bin that a job has reached, the bin after which it would be paused, and the bin in which it ends.
_SPENT_S = _TRIAL_S + np.minimum.outer(EDGES_S[1:], (EDGES_S[:-1] + EDGES_S[1:]) / 2) - EDGES_S[:-1, None, None]


def position(duration_s: float) -> float:
    """On the scale of bins: the whole part is the bin."""
    return min(2 * math.log2(duration_s), BINS - 1e-9) if duration_s > 1 else 0.0


def bump(centre_s: float, width_bins: float) -> Vector:
    weights: Vector = np.exp(-0.5 * ((np.arange(BINS) + 0.5 - position(centre_s)) / width_bins) ** 2)
    return weights / float(weights.sum())


class Distribution:
    def __init__(self, chances: Vector) -> None:
        self.chances = chances
        self._gittins: dict[int, float] = {}

    @cached_property
    def _before(self) -> list[float]:
        """The chance of ending before each edge."""
        return [0.0, *self.chances.cumsum().tolist()]

    def log_gittins(self, reached: int) -> float:
        """For a job that has reached this bin: the best rate of finishing that running it for some while can buy.

        Serving the highest first gives the least mean wait when only distributions are known and jobs can be paused.
        """
        if reached not in self._gittins:
            ahead = self.chances[reached:]
            ends, spent_s = ahead.cumsum(), _SPENT_S[reached, reached:, reached:] @ ahead
            self._gittins[reached] = math.log((ends / spent_s).max())
        return self._gittins[reached]

    @cached_property
    def log_rate(self) -> float:
        """The same for a job that, once started, runs to its end."""
        return -math.log(_SPENT_S[0, int(position(_HORIZON_S)) - 1] @ self.chances)

    def quantile_s(self, level: float, beyond_s: float = 0) -> float:
        """Of the whole duration, given that it is more than `beyond_s`."""
        before, reached = self._before, position(beyond_s)
        at = int(reached)
        passed = before[at] + (reached - at) * (before[at + 1] - before[at])
        wanted = passed + level * (before[-1] - passed)
        at = min(max(bisect_left(before, wanted) - 1, at), BINS - 1)
        inside = (wanted - before[at]) / (before[at + 1] - before[at] or 1)
        return max(beyond_s, math.pow(2, (at + inside) / 2))
