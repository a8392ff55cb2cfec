"""Ranks the sizes that a workload could have."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from gpuaas.scheduler.footprint import footprint
from gpuaas.scheduler.model import WHOLE, Part
from gpuaas.scheduler.sizing.profile import Profile, Size, timed
from gpuaas.scheduler.sizing.speeds import Edges, estimate

CHEAPEST, FASTEST = "cheapest", "fastest"
_RUNS_BEFORE_A_TRY = 3  # with only the catalog to go by. Fewer wastes tries on work that does not recur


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


def rank(
    options: Sequence[Option], profile: Profile, prefer: str, *, by_the_hour: bool = False, edges: Edges | None = None
) -> list[Ranked]:
    """Best first. Work that is paid `by_the_hour` ends no sooner on a faster GPU.

    Once it has reported its throughput, a size has the benefit of the doubt about its speed. That does not grow with
    the runs seen, as it would in UCB: a long shot that is tried late costs much, and has few runs left to repay it.
    """
    speeds = estimate([each.size for each in options], profile, edges)
    daring = len(timed(profile)) >= (1 if edges else _RUNS_BEFORE_A_TRY)

    def burden(option: Option, *, daring: bool) -> tuple[float, int, int, str]:
        speed = speeds[option.size]
        hours = 1 / (speed.value * math.exp(daring * speed.doubt))
        cost = option.micros_per_hour * (1 if by_the_hour else hours)
        return hours if prefer == FASTEST else cost, option.micros_per_hour, option.size.memory_mib, option.size.offer

    fastest = max(each.value for each in speeds.values())
    order = sorted(options, key=lambda each: burden(each, daring=daring))
    sober = {each: burden(each, daring=False) for each in options}
    return [
        Ranked(
            option,
            speeds[option.size].value / fastest,
            speeds[option.size].measured,
            is_a_try=any(sober[later] < sober[option] for later in order[position:]),
        )
        for position, option in enumerate(order)
    ]
