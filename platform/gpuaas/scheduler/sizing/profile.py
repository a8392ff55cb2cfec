"""A profile is a recurring workload's latest trials, newest first: what each run showed, on the size that it had."""

from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import NamedTuple

from gpuaas.scheduler.model import MIG, WHOLE
from gpuaas.scheduler.sizing.tally import Tally

TRIALS_KEPT = 8  # for each offer. More evens out noise; fewer follows a workload that has changed
_LEAST_THROUGHPUT = 1e-9  # a workload can print any number, and ratios of smaller ones overflow


class Size(NamedTuple):
    """One unit of an offer."""

    offer: str
    gpu_type: str
    memory_mib: int
    tflops: float | None = None  # of its whole card, at the workload's precision
    bandwidth_gb_per_s: float | None = None
    compute_milli: int = WHOLE
    sharing: str = ""

    @property
    def is_fraction(self) -> bool:
        return self.sharing not in ("", MIG)


class Trial(NamedTuple):
    size: Size
    tally: Tally
    ran_out: bool = False  # of GPU memory


Profile = Sequence[Trial]


def by_size(profile: Iterable[Trial]) -> dict[Size, list[Trial]]:
    groups: dict[Size, list[Trial]] = {}
    for trial in profile:
        groups.setdefault(trial.size, []).append(trial)
    return {size: trials[:TRIALS_KEPT] for size, trials in groups.items()}


def timed(profile: Profile) -> list[Trial]:
    """Those whose throughput can be compared: it is in the unit that the workload reported last."""
    reporting = [each for each in profile if (each.tally.throughput.value or 0) >= _LEAST_THROUGHPUT]
    return [each for each in reporting if each.tally.unit == reporting[0].tally.unit]


def mean_of(values: Iterable[float | None]) -> float | None:
    known = [each for each in values if each is not None]
    return fmean(known) if known else None
