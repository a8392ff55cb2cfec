"""Ranks the sizes that a workload could have."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from gpuaas.scheduler.footprint import footprint
from gpuaas.scheduler.model import WHOLE, Part
from gpuaas.scheduler.sizing.profile import Profile, Size, timed
from gpuaas.scheduler.sizing.speeds import estimate

CHEAPEST, FASTEST = "cheapest", "fastest"


class Option(NamedTuple):
    size: Size
    micros_per_hour: int  # for all its units, with what it would add of a card's unfilled part


class Ranked(NamedTuple):
    option: Option
    speed: float  # the fastest has 1
    measured: bool
    is_a_try: bool  # it is ahead of one that looks better, so that its speed becomes known


def likely_micros_per_hour(part: Part, units: int, price_micros: int, *, copies: int = 1, joins: bool = False) -> int:
    """For each of `copies`, which share the cards that they close. One that `joins` a closed card closes none."""
    if joins:
        return footprint(part, units, price_micros).micros_per_hour
    together = min(copies, WHOLE // part.milli)
    first = footprint(part, units, price_micros, beside_milli=(together - 1) * part.milli)
    return first.micros_per_hour + first.unfilled_micros_per_hour // together


def rank(options: Sequence[Option], profile: Profile, prefer: str, *, by_the_hour: bool = False) -> list[Ranked]:
    """Best first. Work that is paid `by_the_hour` ends no sooner on a faster GPU.

    From the third run that has reported its throughput, a size has the benefit of the doubt about its speed, as in
    UCB. That grows with the runs seen, since work that has often recurred is likely to go on, and to repay a try.
    """
    speeds = estimate([each.size for each in options], profile)
    daring = math.sqrt(2 * math.log(max(1, len(timed(profile)) - 1)))

    def burden(option: Option, daring: float) -> tuple[float, int, int, str]:
        speed = speeds[option.size]
        hours = 1 / (speed.value * math.exp(daring * speed.doubt))
        cost = option.micros_per_hour * (1 if by_the_hour else hours)
        return hours if prefer == FASTEST else cost, option.micros_per_hour, option.size.memory_mib, option.size.offer

    fastest = max(each.value for each in speeds.values())
    order = sorted(options, key=lambda each: burden(each, daring))
    return [
        Ranked(
            option,
            speeds[option.size].value / fastest,
            speeds[option.size].measured,
            is_a_try=any(burden(later, 0) < burden(option, 0) for later in order[position:]),
        )
        for position, option in enumerate(order)
    ]
