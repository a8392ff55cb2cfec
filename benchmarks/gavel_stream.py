"""A simulated stream of recurring jobs on a mixed fleet. Each runs at the speed that Gavel measured for its model."""

import heapq
import math
import random
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import fmean, geometric_mean
from typing import NamedTuple

from gpuaas.scheduler.sizing.choice import CHEAPEST, Option, rank
from gpuaas.scheduler.sizing.edges import TRIALS_COMPARED, learn_edges
from gpuaas.scheduler.sizing.profile import TRIALS_KEPT, Size, Trial
from gpuaas.scheduler.sizing.speeds import Edges
from gpuaas.scheduler.sizing.tally import Sample, Tally

# The makers' fp32 TFLOPS and GB/s. A K80 is one of its board's two GPUs.
SIZES = {
    "k80": Size("k80", "k80", 12_288, 4.4, 240),
    "p100": Size("p100", "p100", 16_384, 9.3, 732),
    "v100": Size("v100", "v100", 16_384, 15.7, 900),
}
BLIND, PRICE, CATALOG, LEARNED, KNOWING = POLICIES = ("blind", "price", "catalog", "learned", "knowing")
GPUS_OF_EACH_TYPE = 12
JOBS = 3000
_RECURRING_AT_ONCE = 40
_HOURS = (0.25, 4)  # log-uniform, on a GPU of the model's mean speed
_SAMPLE_NOISE = 0.1
_WATCHED_S = 120  # a run's trial enters the profile after this long
_EDGES_KEPT_H = 4  # the server learns a tenant's edges anew at each launch, which would be slow here

Speeds = Mapping[str, Mapping[str, float]]  # steps a second, by model and GPU type


@dataclass(frozen=True)
class Setting:
    prices: tuple[float, ...] = (0.45, 1.46, 2.48)  # for an hour, in the order of `SIZES`
    load: float = 0.5  # of what the fleet gets through when GPU type is ignored
    recurrence: int = 30  # the runs of a workload, before another with no profile takes its place
    noise: float = 0.1  # the spread of the logarithm of a whole run's speed
    tenants: int = 1  # the workloads are dealt out among them. One learns nothing from another


class Job(NamedTuple):
    at_h: float
    workload: int
    usual: Mapping[str, float]
    speeds: Mapping[str, float]  # of this run
    steps: float

    def hours(self, gpu_type: str) -> float:
        return self.steps / self.speeds[gpu_type] / 3600


def stream(speeds: Speeds, setting: Setting, seed: int) -> list[Job]:
    """Every workload begins with no profile, also where an earlier one had the same model."""
    rng = random.Random(seed)
    models = [rng.choice(sorted(speeds)) for _ in range(JOBS // setting.recurrence)]
    turns = [
        (workload // _RECURRING_AT_ONCE + rng.random(), workload)
        for workload in range(len(models))
        for _ in range(setting.recurrence)
    ]
    jobs = []
    for _, workload in sorted(turns):
        usual = speeds[models[workload]]
        steps = math.exp(rng.uniform(*map(math.log, _HOURS))) * 3600 * geometric_mean(usual.values())
        noisy = {name: speed * rng.lognormvariate(0, setting.noise) for name, speed in usual.items()}
        jobs.append(Job(0, workload, usual, noisy, steps))
    per_hour = setting.load * sum(GPUS_OF_EACH_TYPE / fmean(job.hours(name) for job in jobs) for name in SIZES)
    now_h = 0.0
    return [job._replace(at_h=(now_h := now_h + rng.expovariate(per_hour))) for job in jobs]


class Replay:
    """First come, first served. As in the server, choices are ranked at launch, and the first with room is taken."""

    def __init__(self, setting: Setting, prefer: str, policy: str, seed: int) -> None:
        self._prices = dict(zip(SIZES, setting.prices, strict=True))
        self._options = [Option(size, round(self._prices[name] * 1e6)) for name, size in SIZES.items()]
        self._prefer, self._policy, self._rng = prefer, policy, random.Random(seed)
        self._free_at_h = {name: [0.0] * GPUS_OF_EACH_TYPE for name in SIZES}
        self._trials: dict[int, list[tuple[float, Trial]]] = defaultdict(list)
        self._tenants = setting.tenants
        self._edges: dict[int, tuple[float, Edges]] = {}

    def run(self, jobs: list[Job]) -> float:
        """The mean cost of a job for `cheapest`. For `fastest`, the mean hours from its launch to its end."""
        return fmean(map(self._run, jobs))

    def _run(self, job: Job) -> float:
        gpu_type = min(self._choices(job), key=lambda name: max(job.at_h, self._free_at_h[name][0]))
        start_h, hours = max(job.at_h, self._free_at_h[gpu_type][0]), job.hours(gpu_type)
        heapq.heapreplace(self._free_at_h[gpu_type], start_h + hours)
        if self._policy == LEARNED:
            self._trials[job.workload].append((start_h + _WATCHED_S / 3600, self._watch(job, gpu_type)))
        return hours * self._prices[gpu_type] if self._prefer == CHEAPEST else start_h + hours - job.at_h

    def _choices(self, job: Job) -> list[str]:
        if self._policy == BLIND:  # any free GPU is as likely as any other
            free = [name for name, times in self._free_at_h.items() for at_h in times if at_h <= job.at_h]
            return [self._rng.choice(free)] if free else list(SIZES)
        if self._policy == KNOWING:
            prices = self._prices if self._prefer == CHEAPEST else dict.fromkeys(SIZES, 1.0)
            return sorted(SIZES, key=lambda name: prices[name] / job.usual[name])
        if self._policy == PRICE:  # as for a spec with no offer and no wishes
            return sorted(SIZES, key=self._prices.__getitem__)
        edges = self._edges_of(job.workload % self._tenants, job.at_h)
        return [each.option.size.offer for each in rank(self._options, self._profile(job), self._prefer, edges=edges)]

    def _edges_of(self, tenant: int, now_h: float) -> Edges:
        if tenant not in self._edges or self._edges[tenant][0] + _EDGES_KEPT_H <= now_h:
            latest = []
            for workload, trials in self._trials.items():
                if workload % self._tenants == tenant:
                    by_type = {trial.size: (at_h, workload, trial) for at_h, trial in trials if at_h <= now_h}
                    latest += by_type.values() if len(by_type) > 1 else []
            profiles = defaultdict(list)
            for _, workload, trial in heapq.nlargest(TRIALS_COMPARED, latest, key=lambda each: each[0]):
                profiles[workload].append(trial)
            self._edges[tenant] = now_h, learn_edges(profiles.values())
        return self._edges[tenant][1]

    def _profile(self, job: Job) -> list[Trial]:
        profile: list[Trial] = []
        for known_at_h, trial in reversed(self._trials[job.workload]):
            if known_at_h <= job.at_h and sum(each.size == trial.size for each in profile) < TRIALS_KEPT:
                profile.append(trial)
        return profile

    def _watch(self, job: Job, gpu_type: str) -> Trial:
        """Gavel has no utilisation or bandwidth, so a trial has only throughput."""
        tally, speed = Tally(0), job.speeds[gpu_type]
        moments_ms = range(0, _WATCHED_S * 1000, 10_000)
        tally.add(Sample(at, speed * self._rng.lognormvariate(0, _SAMPLE_NOISE), "steps/s") for at in moments_ms)
        return Trial(SIZES[gpu_type], tally)
