"""One scenario under the scheduler and under the baseline, and the figures of each."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import NamedTuple

from gpuaas.scheduler.model import WHOLE
from gpuaas.scheduler.placement.choice import choose
from gpuaas.scheduler.placement.stranding import stranded_milli
from gpuaas.simulator.pack.best_fit import best_fit
from gpuaas.simulator.pack.replay import Chooser, Replay
from gpuaas.simulator.pack.scenario import Ask, PackScenario, Placement

SIZES = ("No GPU", "A fraction", "One GPU", "Several GPUs")


class Trial(NamedTuple):
    key: str
    name: str
    meaning: str
    chooser: Chooser
    may_move: bool


SCHEDULER = Trial("replay", "Scheduler", "leaves the least room that the recent requests cannot use.", choose, True)
BEST_FIT = Trial(
    "best_fit", "Best fit", "the fullest card that fits, then the fullest node. No moves.", best_fit, False
)


@dataclass(frozen=True)
class PackFigures:
    allocated_share: float  # of all GPUs, at the end
    allocated_share_at_first_refusal: float | None  # of a request for a GPU or a part of one
    stranded_share: float
    cpu_share: float | None
    memory_share: float | None
    placed: int
    turned_away: dict[str, int]  # by size
    moves: int


class Result(NamedTuple):
    trial: Trial
    figures: PackFigures
    placements: Sequence[Placement]
    allocated_shares: Sequence[float]  # after each step


def run_trials(scenario: PackScenario, trials: Sequence[Trial], progress: Callable[[list[int]], None]) -> list[Result]:
    results, done = [], [0] * len(trials)
    for slot, trial in enumerate(trials):
        replay = Replay(scenario if trial.may_move else replace(scenario, moves=0), trial.chooser)
        for ask in scenario.asks:
            replay.offer(ask)
            done[slot] += 1
            progress(done)
        results.append(_measure(scenario, trial, replay))
    return results


def _measure(scenario: PackScenario, trial: Trial, replay: Replay) -> Result:
    fleet_milli, machines = WHOLE * scenario.gpus, scenario.machines
    steps = list(zip(scenario.asks, replay.placed, strict=True))
    placed = [ask for ask, is_placed in steps if is_placed]
    shares = [milli / fleet_milli for milli in accumulate(ask.milli * is_placed for ask, is_placed in steps)]
    refusals = (share for share, (ask, is_placed) in zip(shares, steps, strict=True) if ask.gpus and not is_placed)
    figures = PackFigures(
        shares[-1],
        next(refusals, None),
        sum(stranded_milli(replay.room, replay.mix).values()) / fleet_milli,
        _share(sum(each.cpu_milli for each in placed), sum(each.cpu_milli for each in machines)),
        _share(sum(each.memory_mib for each in placed), sum(each.memory_mib for each in machines)),
        len(placed),
        dict(Counter(_size(ask) for ask, is_placed in steps if not is_placed)),
        replay.moves,
    )
    return Result(trial, figures, replay.placements, shares)


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None


def _size(ask: Ask) -> str:
    return SIZES[(ask.milli > 0) + (ask.milli >= WHOLE) + (ask.gpus > 1)]
