"""How well what users were told matched what then happened."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gpuaas.simulator.scenario import Outcome


@dataclass(frozen=True)
class Coverage:
    """Of a range that should hold 80% of outcomes. Below means sooner than the range said."""

    jobs: int
    inside: float
    below: float
    above: float
    median_high_over_low: float
    median_width_s: float


@dataclass(frozen=True)
class Errors:
    jobs: int
    median_abs_log_ratio: float  # natural logarithms: 0.69 is wrong by a factor of two
    mean_abs_log_ratio: float
    mean_abs_s: float


@dataclass(frozen=True)
class Calibration:
    """Each part is None if no job was there to judge it by."""

    start_range: Coverage | None  # over jobs that had to wait
    end_range: Coverage | None  # the running time foretold at the first start, which assumes no eviction
    predictor: Errors | None  # this and the next are over the same jobs: those whose user had finished one
    same_as_last_job: Errors | None


def calibrate(outcomes: Sequence[Outcome]) -> Calibration:
    starts = [
        (*each.wait_range_s, each.first_start_s - each.job.submit_s)
        for each in outcomes
        if each.wait_range_s and each.first_start_s is not None
    ]
    ends = [(*each.duration_range_s, each.job.duration_s) for each in outcomes if each.duration_range_s]
    guesses = [
        (each.predicted_duration_s, each.last_duration_s, each.job.duration_s)
        for each in outcomes
        if each.predicted_duration_s is not None and each.last_duration_s is not None
    ]
    return Calibration(
        _coverage(starts),
        _coverage(ends),
        _errors([(predicted_s, true_s) for predicted_s, _, true_s in guesses]),
        _errors([(last_s, true_s) for _, last_s, true_s in guesses]),
    )


def _coverage(ranges: Sequence[tuple[float, float, float]]) -> Coverage | None:
    if not ranges:
        return None
    low_s, high_s, true_s = np.array(ranges).T
    below, above = true_s < low_s, true_s > high_s
    return Coverage(
        jobs=len(ranges),
        inside=float(np.mean(~below & ~above)),
        below=float(below.mean()),
        above=float(above.mean()),
        median_high_over_low=float(np.median(np.maximum(high_s, 1) / np.maximum(low_s, 1))),
        median_width_s=float(np.median(high_s - low_s)),
    )


def _errors(guesses: Sequence[tuple[float, float]]) -> Errors | None:
    if not guesses:
        return None
    guess_s, true_s = np.array(guesses).T
    ratios = np.abs(np.log(np.maximum(guess_s, 1) / np.maximum(true_s, 1)))  # the clock ticks in whole seconds
    return Errors(len(guesses), float(np.median(ratios)), float(ratios.mean()), float(np.abs(guess_s - true_s).mean()))
