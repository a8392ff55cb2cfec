"""What one replay achieved, in numbers."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from gpuaas.simulator.bounds import fleet_gpus
from gpuaas.simulator.scenario import Outcome, Replay, Scenario

_SIZE_CLASSES = ((1, "1"), (2, "2"), (4, "3–4"), (8, "5–8"), (16, "9–16"), (32, "17–32"), (64, "33–64"))
SIZES = (*(label for _, label in _SIZE_CLASSES), "65+")


@dataclass(frozen=True)
class Waits:
    """Of jobs that ran. Each figure is None if there were none."""

    jobs: int = 0
    mean_s: float | None = None
    median_s: float | None = None
    p99_s: float | None = None
    p999_s: float | None = None
    longest_s: float | None = None


@dataclass(frozen=True)
class Figures:
    nodes: int
    gpus: int
    wait: Waits
    multi_node_wait: Waits
    mean_completion_s: float | None
    makespan_s: int
    utilisation: float | None  # from the first arrival to the last, after which the fleet only drains
    restarts: int
    wait_by_tenant: dict[str, Waits]
    wait_by_gpus: dict[str, Waits]
    never_ran: dict[str, int]  # jobs, by cause


def wait_s(outcome: Outcome) -> int | None:
    """All the time lost: in the queue, and to restarts."""
    return None if outcome.end_s is None else outcome.end_s - outcome.job.submit_s - outcome.job.duration_s


def measure(scenario: Scenario, replay: Replay, never_ran: Mapping[str, str]) -> Figures:
    ran = [(outcome.job, wait) for outcome in replay.outcomes if (wait := wait_s(outcome)) is not None]
    by_tenant, by_gpus = defaultdict(list), defaultdict(list)
    for job, wait in ran:
        by_tenant[job.tenant].append(wait)
        by_gpus[next((label for most, label in _SIZE_CLASSES if job.gpus <= most), SIZES[-1])].append(wait)
    ranks = Counter((stint.job, stint.start_s) for stint in replay.stints)
    multi_node = {job_id for (job_id, _), nodes in ranks.items() if nodes > 1}

    gpus, first_s = fleet_gpus(scenario.nodes), scenario.jobs[0].submit_s
    makespan_s = max((job.submit_s + job.duration_s + wait for job, wait in ran), default=first_s) - first_s
    window_s = scenario.jobs[-1].submit_s - first_s or makespan_s
    used_s = sum(each.gpus * max(0, min(each.end_s, first_s + window_s) - each.start_s) for each in replay.stints)
    return Figures(
        nodes=len(scenario.nodes),
        gpus=gpus,
        wait=waits_of([wait for _, wait in ran]),
        multi_node_wait=waits_of([wait for job, wait in ran if job.id in multi_node]),
        mean_completion_s=sum(wait + job.duration_s for job, wait in ran) / len(ran) if ran else None,
        makespan_s=makespan_s,
        utilisation=used_s / (gpus * window_s) if window_s else None,
        restarts=sum(outcome.restarts for outcome in replay.outcomes),
        wait_by_tenant={name: waits_of(by_tenant[name]) for name in sorted({job.tenant for job in scenario.jobs})},
        wait_by_gpus={label: waits_of(by_gpus[label]) for label in SIZES if label in by_gpus},
        never_ran=dict(Counter(never_ran.values()).most_common()),
    )


def waits_of(waits_s: Sequence[int]) -> Waits:
    if not waits_s:
        return Waits()
    tails = np.quantile(waits_s, [0.99, 0.999, 1], method="inverted_cdf")
    return Waits(len(waits_s), sum(waits_s) / len(waits_s), float(np.median(waits_s)), *map(float, tails))
