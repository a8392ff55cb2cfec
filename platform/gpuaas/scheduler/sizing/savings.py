"""Finds the sizes that would do for a workload, and cost it less."""

from collections.abc import Sequence
from typing import NamedTuple

from gpuaas.scheduler.sizing.choice import Option
from gpuaas.scheduler.sizing.memory import needed_mib
from gpuaas.scheduler.sizing.profile import Profile
from gpuaas.scheduler.sizing.speeds import estimate

_LEAST_SAVED = 0.1  # a smaller saving is within the error of the estimate
_LEAST_SPEED = 0.5  # a slower size may be cheap, but it does not do


class Saving(NamedTuple):
    option: Option
    saved: float  # of what the work costs now
    speed: float  # its present size has 1
    measured: bool


def savings(present: Option, others: Sequence[Option], profile: Profile, *, by_the_hour: bool) -> list[Saving]:
    """The largest first. Each costs less by the hour, and for a job also over its whole run."""
    least_mib = needed_mib(profile)
    if least_mib is None:
        return []
    options = [o for o in others if o.size.memory_mib >= least_mib and o.micros_per_hour < present.micros_per_hour]
    speeds = estimate([present.size, *(each.size for each in options)], profile)
    found = []
    for option in options:
        speed = speeds[option.size].value / speeds[present.size].value
        saved = 1 - option.micros_per_hour / present.micros_per_hour / (1 if by_the_hour else speed)
        if saved >= _LEAST_SAVED and speed >= _LEAST_SPEED:
            found.append(Saving(option, saved, speed, speeds[option.size].measured))
    return sorted(found, key=lambda each: -each.saved)
