"""A replay reduced to the few hundred points that its charts draw."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from gpuaas.scheduler.model import WHOLE
from gpuaas.simulator.figures import wait_s
from gpuaas.simulator.scenario import Job, Replay

_BUCKETS = 180
WAIT_STEPS_S: Sequence[float] = np.geomspace(1, 10**9, 271).tolist()


@dataclass(frozen=True)
class Curves:
    """Lists over time hold the mean of each of the equal parts of `span_s`, from the first arrival."""

    span_s: int
    used_gpus: list[float]
    waiting_gpus: list[float]
    waited_longer: list[float]  # the share of jobs, for each of `WAIT_STEPS_S`


@dataclass(frozen=True)
class TenantCurves:
    used_gpus: list[float]
    entitled_gpus: list[float]
    guarantee_gpus: float


def charted_span_s(jobs: Sequence[Job]) -> int:
    """From the jobs alone, so that all trials share it. It leaves out the stragglers' long drain."""
    soonest_ends_s = sorted(job.submit_s + job.duration_s for job in jobs)
    until_s = max(jobs[-1].submit_s, soonest_ends_s[int(0.98 * len(jobs))])
    return max(60, until_s - jobs[0].submit_s)


def middles_s(span_s: int) -> list[float]:
    """Of the parts that a list over time holds the means of."""
    return [(bucket + 0.5) * span_s / _BUCKETS for bucket in range(_BUCKETS)]


def curves(replay: Replay, first_s: int, span_s: int) -> Curves:
    waits_s = np.sort([wait for outcome in replay.outcomes if (wait := wait_s(outcome)) is not None])
    longer = len(waits_s) - np.searchsorted(waits_s, WAIT_STEPS_S, side="right")
    used = held([(each.start_s, each.end_s, each.gpus) for each in replay.stints], first_s, span_s)
    stays = [(each.job.submit_s, each.end_s, each.job.gpus) for each in replay.outcomes if each.end_s is not None]
    waiting = [max(0, present - busy) for present, busy in zip(held(stays, first_s, span_s), used, strict=True)]
    return Curves(span_s, used, waiting, (longer / max(1, len(waits_s))).tolist())


def tenant_curves(replay: Replay, tenant: str, first_s: int, span_s: int) -> TenantCurves:
    at_s, shares = [at for at, _ in replay.shares], [found[tenant] for _, found in replay.shares]
    return TenantCurves(
        means(at_s, [share.used_milli / WHOLE for share in shares], first_s, span_s),
        means(at_s, [share.entitled_milli / WHOLE for share in shares], first_s, span_s),
        shares[0].guarantee_milli / WHOLE if shares else 0,
    )


def held(holds: Sequence[tuple[int, int, int]], first_s: int, span_s: int) -> list[float]:
    """Each hold is its start, its end and its GPUs."""
    start_s, end_s, gpus = np.array(holds, np.int64).reshape(-1, 3).T
    at_s = np.concatenate([start_s, end_s])
    order = at_s.argsort(kind="stable")
    return means(at_s[order], np.concatenate([gpus, -gpus])[order].cumsum(), first_s, span_s)


def means(at_s: ArrayLike, levels: ArrayLike, first_s: int, span_s: int) -> list[float]:
    """Of a level that changes at these times, and is zero before the first and after the last."""
    times_s = np.asarray(at_s, float) - first_s
    if not len(times_s):
        return [0.0] * _BUCKETS
    area = np.concatenate([[0], (np.asarray(levels, float)[:-1] * np.diff(times_s)).cumsum()])
    edges_s = np.linspace(0, span_s, _BUCKETS + 1)
    return [float(mean) for mean in np.diff(np.interp(edges_s, times_s, area)) * _BUCKETS / span_s]
