"""When a request will start and a run will end, as ranges that should hold four outcomes in five."""

from dataclasses import dataclass

import numpy as np

from gpuaas.scheduler.decisions import Cause, Wait
from gpuaas.scheduler.distribution import BINS, Distribution, bump
from gpuaas.scheduler.model import Request
from gpuaas.scheduler.policy import Policy
from gpuaas.scheduler.prediction import Counts, Predictor, blend
from gpuaas.scheduler.snapshot import Snapshot

LOW, HIGH = 0.1, 0.9


@dataclass(frozen=True)
class Outlook:
    """A request's situation when it was first told to wait. Keep it until the request starts."""

    keys: tuple[str, ...]  # the counts that its range reads and its wait will teach
    guess_s: float


def remaining_range_s(predictor: Predictor, request: Request, ran_s: float) -> tuple[float, float]:
    """How much longer it will run, if it is not evicted."""
    return predictor.remaining_s(request, LOW, ran_s), predictor.remaining_s(request, HIGH, ran_s)


def outlooks(snapshot: Snapshot, waits: dict[str, Wait], now: float, policy: Policy) -> dict[str, Outlook]:
    """For these waiting requests, by id. One that only a person can free (no funds, a closed node) gets none."""
    return {each: Outlook(("wait",), 600) for each, wait in waits.items() if wait.cause != Cause.NO_FUNDS}


def start_range_s(counts: Counts, outlook: Outlook, waited_s: float = 0) -> tuple[float, float]:
    """How much longer it will wait, `waited_s` after the outlook was taken."""
    waits = Distribution(blend(counts.get("wait"), bump(outlook.guess_s, 4), 1))
    return waits.quantile_s(LOW, waited_s) - waited_s, waits.quantile_s(HIGH, waited_s) - waited_s


def learn_wait(counts: Counts, outlook: Outlook, waited_s: float) -> Counts:
    """From a request that has started. Updates `counts`, and returns those that changed."""
    changed = {key: counts.get(key, np.zeros(BINS)) * 0.99 + bump(waited_s, 1) for key in outlook.keys}
    counts.update(changed)
    return changed
