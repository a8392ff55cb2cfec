"""A made-up week on a busy fleet, the same every time."""

import math
import random
from collections.abc import Iterable, Iterator
from dataclasses import replace

from gpuaas.scheduler.model import ANY, WHOLE, Quota
from gpuaas.scheduler.policy import DAY_S, HOUR_S
from gpuaas.scheduler.prediction import signature
from gpuaas.simulator.fleets import alike_nodes
from gpuaas.simulator.scenario import Job, Scenario
from gpuaas.simulator.source import Source

_SEED = 7
_DAYS = 7  # replayed, after as many to learn from
_NODES = 12
_GUARANTEE_GPUS = {"language": 40, "vision": 24, "speech": 16, "robotics": 16}
_GPUS_PER_USER = 5
# What users do: sessions a day, the most jobs in one, a typical run in seconds, and the sizes to choose from.
_HABITS = {
    "debug": (2.0, 5, 150, (1, 1, 2)),
    "sweep": (0.6, 24, HOUR_S, (1, 1, 2)),
    "finetune": (1.3, 3, 2.5 * HOUR_S, (2, 4, 8)),
    "pretrain": (0.5, 1, 12 * HOUR_S, (8, 16, 16, 32)),
}
_EARLY_FAILURES = 0.12
NOTE = "The jobs are generated, so these figures show how the simulator works and say nothing about your fleet."


def generated() -> Source:
    quotas = {tenant: Quota({ANY: gpus * WHOLE}, weight=gpus) for tenant, gpus in _GUARANTEE_GPUS.items()}
    jobs, history = generated_jobs(quotas)
    return Source("a generated workload", Scenario(alike_nodes(_NODES, 8), quotas, jobs, history), [NOTE])


def generated_jobs(tenants: Iterable[str]) -> tuple[list[Job], list[Job]]:
    """Those to replay, and those that finished before."""
    chance = random.Random(_SEED)
    jobs = [
        job
        for tenant in tenants
        for number in range(_GUARANTEE_GPUS[tenant] // _GPUS_PER_USER + 1)
        for job in _jobs_of_user(chance, tenant, number)
    ]
    jobs.sort(key=lambda job: job.submit_s)
    jobs = [replace(job, id=f"job-{number}") for number, job in enumerate(jobs, 1)]
    return [job for job in jobs if job.submit_s >= 0], [job for job in jobs if job.submit_s + job.duration_s < 0]


def _jobs_of_user(chance: random.Random, tenant: str, number: int) -> Iterator[Job]:
    names = list(_HABITS)
    pace = chance.lognormvariate(0, 0.6)
    for habit in (names[number % len(names)], chance.choice(names[:3])):
        daily, most_jobs, typical_s, sizes = _HABITS[habit]
        for _ in range(round(2 * _DAYS * daily)):
            at_s = chance.randrange(-_DAYS, _DAYS) * DAY_S + chance.gauss(14, 3.5) % 24 * HOUR_S
            gpus = min(chance.choice(sizes), _GUARANTEE_GPUS[tenant])
            session_s = typical_s * pace * chance.lognormvariate(0, 0.7)
            preemptible = chance.random() < (0.4 if habit == "debug" else 0.9)
            for _ in range(chance.randint(1, most_jobs)):
                failed = chance.random() < _EARLY_FAILURES
                duration_s = chance.lognormvariate(math.log(40 if failed else session_s), 0.4)
                yield Job(
                    id="",
                    tenant=tenant,
                    user=f"{tenant}-{number + 1}",
                    gpus=gpus,
                    submit_s=math.floor(at_s),
                    duration_s=min(math.ceil(duration_s), 3 * DAY_S),
                    preemptible=preemptible,
                    resumable=preemptible,
                    signature=signature("job", "", habit, ()),
                )
                at_s += chance.expovariate(1 / (5 if habit == "sweep" else 400))
