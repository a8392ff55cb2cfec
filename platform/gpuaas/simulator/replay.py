"""The simulated world: it keeps the true durations to itself, and does what each plan says."""

import heapq
import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from gpuaas.scheduler import outlook
from gpuaas.scheduler.decisions import Plan
from gpuaas.scheduler.fairness import shares
from gpuaas.scheduler.model import Request, Run
from gpuaas.scheduler.planning import plan
from gpuaas.scheduler.policy import Policy
from gpuaas.scheduler.scaling.model import Listing
from gpuaas.scheduler.snapshot import Snapshot
from gpuaas.simulator.scenario import Job, Outcome, Replay, Scenario, Stint

SAMPLE_S = 600


def restart_cost_s(job: Job) -> int:
    """Work that each restart adds, for loading a checkpoint: the figures of Lucid (ASPLOS'23)."""
    return 40 if job.gpus <= 8 else 60


def replay(scenario: Scenario, policy: Policy, progress: Callable[[int], None] = lambda _: None) -> Replay:
    """`progress` is told, now and then, how many jobs have ended."""
    return World(scenario, policy).run(progress)


class World:
    def __init__(self, scenario: Scenario, policy: Policy, listings: Sequence[Listing] = ()) -> None:
        self.policy, self.jobs = policy, scenario.jobs
        self.snapshot = Snapshot(scenario.nodes, scenario.quotas)
        self.outcomes = {job.id: Outcome(job) for job in scenario.jobs}
        self.result = Replay(list(self.outcomes.values()))
        self.left_s = {job.id: job.duration_s for job in scenario.jobs}
        self.ends: list[tuple[int, str, int]] = []  # when, which job, and after how many restarts
        self.ended = 0
        self.outlooks: dict[str, outlook.Outlook] = {}
        self.last_duration_s: dict[tuple[str, str], int] = {}
        self.node_gpus: dict[tuple[str | None, str], int] = {
            (None, each.gpu_type): each.gpus for each in sorted(listings, key=lambda each: each.gpus)
        }
        for node in scenario.nodes:
            for gpu_type, gpus in node.gpus.items():
                key = node.dedicated_to, gpu_type
                self.node_gpus[key] = max(gpus, self.node_gpus.get(key, 0))
        for job in sorted(scenario.history, key=lambda job: job.submit_s + job.duration_s):
            self._learn(job, self._request(job))

    def run(self, progress: Callable[[int], None]) -> Replay:
        arrivals = list(reversed(self.jobs))
        wake_at = math.inf
        sample_at = arrivals[-1].submit_s if arrivals else 0
        # With nothing running and nothing to come, whatever still waits can never start.
        while arrivals or self.snapshot.running:
            now = int(min(arrivals[-1].submit_s if arrivals else math.inf, self._next_end_s(), wake_at))
            if sample_at <= now:
                sample_at = self._sample(sample_at, now)
                progress(self.ended)
            while self._next_end_s() <= now:
                self._finish_next(now)
            fresh = []
            while arrivals and arrivals[-1].submit_s <= now:
                fresh.append(self._request(arrivals.pop()))
                self.snapshot.enqueue(fresh[-1])
            wake_at = self._schedule(now, fresh)
        progress(self.ended)
        return self.result

    def decide(self, now: int) -> Plan:
        return plan(self.snapshot, now, self.policy)

    def _schedule(self, now: int, fresh: list[Request]) -> float:
        if not (decided := self._plan_until_settled(now)):
            return math.inf
        self._foretell([each for each in fresh if each.id in self.snapshot.waiting], decided, now)
        return math.inf if decided.wake_at is None else max(now + 1, math.ceil(decided.wake_at))

    def _plan_until_settled(self, now: int) -> Plan | None:
        """Returns the last plan, which says why the rest waits. An evicted job stops at once."""
        snapshot = self.snapshot
        while snapshot.waiting:
            decided = self.decide(now)
            snapshot.promised = decided.promised
            for job_id, nodes in decided.starts.items():
                self._start(Run(snapshot.dequeue(job_id), nodes, now))
            for job_id in decided.evictions:
                self._evict(job_id, now)
            if not decided.evictions:
                return decided
        return None

    def _request(self, job: Job) -> Request:
        largest = max(self.node_gpus.get((owner, job.gpu_type), 0) for owner in (None, job.tenant)) or job.gpus
        shape, flags = job.shape(largest), (job.preemptible, job.resumable)
        return Request(job.id, job.tenant, job.user, shape, job.submit_s, *flags, job.priority, signature=job.signature)

    def _foretell(self, waiting: list[Request], decided: Plan, now: int) -> None:
        waits = {each.id: decided.wait_of(each) for each in waiting if self.outcomes[each.id].first_start_s is None}
        if waits and self.policy.order != "fifo":
            for job_id, seen in outlook.outlooks(self.snapshot, waits, now, self.policy).items():
                self.outlooks[job_id] = seen
                self.outcomes[job_id].wait_range_s = outlook.start_range_s(self.snapshot.predictor.counts, seen)

    def _start(self, run: Run) -> None:
        request, now, predictor = run.request, int(run.started_at), self.snapshot.predictor
        outcome = self.outcomes[request.id]
        self.snapshot.occupy(run)
        heapq.heappush(self.ends, (now + self.left_s[request.id], request.id, outcome.restarts))
        if outcome.first_start_s is not None:
            return
        outcome.first_start_s = now
        if seen := self.outlooks.pop(request.id, None):
            outlook.learn_wait(predictor.counts, seen, now - outcome.job.submit_s)
        if self.policy.order != "fifo":
            outcome.duration_range_s = outlook.remaining_range_s(predictor, request, 0)
            outcome.predicted_duration_s = predictor.remaining_s(request, 0.5, 0)
            outcome.last_duration_s = self.last_duration_s.get((request.tenant, request.user))

    def _evict(self, job_id: str, now: int) -> None:
        run, outcome = self._stop(job_id, now), self.outcomes[job_id]
        request, ran_s = run.request, now - int(run.started_at)
        if ran_s:
            kept_s = self.left_s[job_id] - ran_s + restart_cost_s(outcome.job)
            self.left_s[job_id] = kept_s if request.resumable else outcome.job.duration_s
        outcome.restarts += 1
        waited_s = request.waited_s + run.started_at - request.queued_at
        progress_s = run.ran_s(now) if request.resumable else 0
        self.snapshot.enqueue(replace(request, queued_at=now, waited_s=waited_s, ran_s=progress_s))

    def _finish_next(self, now: int) -> None:
        job_id = heapq.heappop(self.ends)[1]
        outcome = self.outcomes[job_id]
        outcome.end_s = now
        self.ended += 1
        self._learn(outcome.job, self._stop(job_id, now).request)

    def _stop(self, job_id: str, now: int) -> Run:
        run, left_gpus = self.snapshot.vacate(job_id), self.outcomes[job_id].job.gpus
        for node in run.nodes if now > run.started_at else ():
            gpus = min(left_gpus, run.request.shape.gpus)
            self.result.stints.append(Stint(job_id, node, gpus, int(run.started_at), now))
            left_gpus -= gpus
        return run

    def _learn(self, job: Job, request: Request) -> None:
        if self.policy.order != "fifo":
            self.last_duration_s[job.tenant, job.user] = job.duration_s
            if job.tenant in self.snapshot.tenants:
                self.snapshot.learn(request, job.duration_s)
            else:
                self.snapshot.predictor.learn(request, job.duration_s)

    def _next_end_s(self) -> float:
        while self.ends and self.outcomes[self.ends[0][1]].restarts != self.ends[0][2]:
            heapq.heappop(self.ends)
        return self.ends[0][0] if self.ends else math.inf

    def _sample(self, sample_at: int, now: int) -> int:
        """Nothing has changed since before `sample_at`. Returns when the next sample is due."""
        due = range(sample_at, now + 1, SAMPLE_S)
        self.snapshot.remember_use(len(due) * SAMPLE_S, self.policy)
        found = shares(self.snapshot)
        self.result.shares.extend((at, found) for at in (due if self.snapshot.running else sorted({due[0], due[-1]})))
        return due[-1] + SAMPLE_S
