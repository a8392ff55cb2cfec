"""When a request will start and a run will end, as ranges that should hold four outcomes in five.

A wait is first guessed from the work ahead of the request. The range is then that of the real waits that followed such
guesses, for such requests.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from gpuaas.scheduler.decisions import Cause, Wait
from gpuaas.scheduler.distribution import BINS, Distribution, bump, position
from gpuaas.scheduler.model import Request, Run
from gpuaas.scheduler.policy import Policy
from gpuaas.scheduler.prediction import Counts, Predictor, blend
from gpuaas.scheduler.ranking import queue_order
from gpuaas.scheduler.snapshot import Snapshot

# The chance that is left outside each end of a range. For waits it is over a tenth, which makes up for the blur. For
# run times it is under, because a long job teaches nothing until it ends, so what is learned is a little too sure.
_WAIT_TAIL, _RUN_TAIL = 0.11, 0.08
_UP_TO_A_PERSON = (Cause.NO_FUNDS, Cause.PINNED_NODE_CLOSED)
# Waits come in bursts that share one error, so they are remembered for long and trusted slowly.
_MEMORY, _WIDER_WAITS, _BLUR_BINS = 0.998, 30, 1.1
_ANY_WAIT = bump(600, 7)


@dataclass(frozen=True)
class Outlook:
    """A request's situation when it was first told to wait. Keep it until the request starts."""

    keys: tuple[str, ...]  # the counts that its range reads and its wait will teach
    guess_s: float


def remaining_range_s(predictor: Predictor, request: Request, ran_s: float) -> tuple[float, float]:
    """How much longer it will run, if it is not evicted."""
    return predictor.remaining_s(request, _RUN_TAIL, ran_s), predictor.remaining_s(request, 1 - _RUN_TAIL, ran_s)


def outlooks(snapshot: Snapshot, waits: dict[str, Wait], now: float, policy: Policy) -> dict[str, Outlook]:
    """For these waiting requests, by id. One that only a person can free gets none."""
    runs_of, found = defaultdict(list), {}
    for run in snapshot.running.values():
        runs_of[run.request.tenant].append(run)
    anyones: list[tuple[float, int]] = []
    for tenant in {snapshot.waiting[each].tenant for each in waits}:
        # A tenant's queue moves as its own runs end or, if it has none, as anyone's do.
        ends = _likely_ends(snapshot, runs_of[tenant], now)
        if not ends:
            ends = anyones = anyones or _likely_ends(snapshot, snapshot.running.values(), now)
        ahead_gpus, ahead_gpu_s = 0, 0.0
        for request in queue_order(snapshot, tenant, now, policy):
            if (wait := waits.get(request.id)) and wait.cause not in _UP_TO_A_PERSON:
                guess_s = _time_to_free_s(ends, request.gpus, ahead_gpus, ahead_gpu_s)
                case = f"wait/{request.resumable:d}/{wait.cause == Cause.MAKING_ROOM:d}/{int(position(guess_s)) // 4}"
                found[request.id] = Outlook((case,), guess_s)
            ahead_gpus += request.gpus
            ahead_gpu_s += request.gpus * snapshot.predictor.remaining_s(request, 0.5, request.ran_s)
    return found


def start_range_s(counts: Counts, outlook: Outlook, waited_s: float = 0) -> tuple[float, float]:
    """How much longer it will wait, `waited_s` after the outlook was taken."""
    chances = 0.7 * bump(max(30, outlook.guess_s), 5) + 0.3 * _ANY_WAIT
    for key in outlook.keys:
        chances = blend(counts.get(key), chances, _WIDER_WAITS)
    waits = Distribution(chances)
    return waits.quantile_s(_WAIT_TAIL, waited_s) - waited_s, waits.quantile_s(1 - _WAIT_TAIL, waited_s) - waited_s


def learn_wait(counts: Counts, outlook: Outlook, waited_s: float) -> Counts:
    """From a request that has started. Updates `counts`, and returns those that changed."""
    changed = {key: counts.get(key, np.zeros(BINS)) * _MEMORY + bump(waited_s, _BLUR_BINS) for key in outlook.keys}
    counts.update(changed)
    return changed


def _likely_ends(snapshot: Snapshot, runs: Iterable[Run], now: float) -> list[tuple[float, int]]:
    """In how long each run frees how many GPUs, soonest first."""
    remaining_s = snapshot.predictor.remaining_s
    return sorted((remaining_s(run.request, 0.5, run.ran_s(now)), run.request.gpus) for run in runs)


def _time_to_free_s(ends: list[tuple[float, int]], gpus: int, ahead_gpus: int, ahead_gpu_s: float) -> float:
    """Until there are GPUs for the request and for all ahead of it, or those freed have worked off what is ahead."""
    wanted, worked_gpu_s, since_s, freed = gpus + ahead_gpus, 0.0, 0.0, 0
    for at_s, more in ends:
        worked_by_then = worked_gpu_s + freed * (at_s - since_s)
        if freed >= wanted or (freed >= min(wanted, 8) and worked_by_then >= ahead_gpu_s):
            break
        worked_gpu_s, since_s, freed = worked_by_then, at_s, freed + more
    return since_s + (max(0, ahead_gpu_s - worked_gpu_s) / freed if 0 < freed < wanted else 0)
