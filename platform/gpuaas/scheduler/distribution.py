"""A distribution of durations, as a histogram whose bins grow by √2 from a second to a year."""

import math
from bisect import bisect_left
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float64]

BINS = 50
EDGES_S: Vector = 2 ** (np.arange(BINS + 1) / 2)
_WIDTHS_S = np.diff(EDGES_S)
_AT_OR_AFTER = np.triu(np.ones((BINS, BINS)))
# What it costs to try a job at all. Without it, a small chance of ending within seconds would outrank everything.
_TRIAL_S = 60
# For work that cannot be stopped, time beyond this counts no more: a rare month-long run should not decide its rank.
_HORIZON_S = 2 * 86_400


def position(duration_s: float) -> float:
    """On the scale of bins: the whole part is the bin."""
    return min(2 * math.log2(duration_s), BINS - 1e-9) if duration_s > 1 else 0.0


def bump(centre_s: float, width_bins: float) -> Vector:
    weights: Vector = np.exp(-0.5 * ((np.arange(BINS) + 0.5 - position(centre_s)) / width_bins) ** 2)
    return weights / float(weights.sum())


class Distribution:
    def __init__(self, chances: Vector) -> None:
        self.chances = chances

    @cached_property
    def _before(self) -> list[float]:
        """The chance of ending before each edge."""
        return [0.0, *np.cumsum(self.chances).tolist()]

    @cached_property
    def _time_in_bin_s(self) -> Vector:
        return _WIDTHS_S * (np.cumsum(self.chances[::-1])[::-1] - self.chances / 2)

    @cached_property
    def log_gittins(self) -> list[float]:
        """By the bin that a job has reached: the best rate of finishing that running it for some while can buy.

        Serving the highest first gives the least mean wait when only distributions are known and jobs can be paused.
        """
        ends = np.cumsum(_AT_OR_AFTER * self.chances, axis=1)
        spent_s = np.cumsum(_AT_OR_AFTER * self._time_in_bin_s, axis=1) + _TRIAL_S * ends[:, -1:]
        return np.log((ends / spent_s).max(axis=1)).tolist()  # type: ignore[no-any-return]

    @cached_property
    def log_rate(self) -> float:
        """The same for a job that, once started, runs to its end."""
        return -math.log(_TRIAL_S + self._time_in_bin_s[: int(position(_HORIZON_S))].sum())

    def quantile_s(self, level: float, beyond_s: float = 0) -> float:
        """Of the whole duration, given that it is more than `beyond_s`."""
        before, reached = self._before, position(beyond_s)
        at = int(reached)
        passed = before[at] + (reached - at) * (before[at + 1] - before[at])
        wanted = passed + level * (before[-1] - passed)
        at = min(max(bisect_left(before, wanted) - 1, at), BINS - 1)
        inside = (wanted - before[at]) / (before[at + 1] - before[at] or 1)
        return max(beyond_s, math.pow(2, (at + inside) / 2))
