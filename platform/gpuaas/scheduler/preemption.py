"""Whom a request may evict.

Within its guarantee: any tenant's preemptible work that is borrowing. Otherwise only resumable work: its own tenant's
that it clearly outranks, and that of tenants who would still have more of the surplus than its own.
"""

import math
from collections.abc import Iterator, Sequence

from gpuaas.scheduler import victims
from gpuaas.scheduler.decisions import Cause, Eviction, Ground, Wait
from gpuaas.scheduler.distribution import position
from gpuaas.scheduler.draft import Draft
from gpuaas.scheduler.model import WHOLE, Request, Run
from gpuaas.scheduler.room import Columns
from gpuaas.scheduler.victims import Choice, Victim

# An eviction's cost is in GPU-seconds: a restart, any progress that is lost, and a price on delaying a job, which is
# higher the sooner the job would have ended.
_RESTART_S = 60
_DELAY_PRICE = 3e7
_PRIORITY_FACTOR = 1000
# Each search among other tenants reads all their runs. What is left over gets the next plan, at once.
_MOST_TAKINGS = 32


class Preemption:
    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self._hopeless: set[object] = set()
        self._takings = 0
        self._borrowers: dict[str, list[tuple[float, str]]] = {}
        self._victims: dict[tuple[str, Ground], list[Victim]] = {}

    def make_room(self, request: Request, rank: float, among: Columns, *, shared: bool) -> Wait | None:
        draft = self.draft
        choice = self._choose(request, rank, among, shared)
        if choice is None:
            return None
        delay_s = max((victim.delay_s for victim in choice.victims), default=0)
        if delay_s:
            draft.wake_at(max(victim.run.started_at for victim in choice.victims) + draft.policy.min_run_s)
        for victim in choice.victims:
            draft.evict(victim.run, None if delay_s else Eviction(victim.ground, request.id))
        draft.promise(request, choice.columns)
        self._borrowers.clear()
        return Wait(Cause.MAKING_ROOM, {"runs": len(choice.victims)})

    def enforce_limits(self, tenant: str) -> None:
        """After a limit is lowered, preemptible work makes way, lowest rank first. Other work goes on."""
        draft = self.draft
        evictable = draft.snapshot.tenants[tenant].evictable.values()
        if not any(used > limit for run in evictable for _, used, limit in draft.books.limits(run.request)):
            return
        after = draft.books.fork()
        for run in draft.snapshot.leaving.values():
            after.charge(run.request, -run.request.gpus * WHOLE, 0)
        for _, _, run in draft.standing(tenant).runs:
            if any(used > limit for _, used, limit in after.limits(run.request)):
                after.charge(run.request, -run.request.gpus * WHOLE, 0)
                if self._delay_s(run):
                    draft.wake_at(run.started_at + draft.policy.min_run_s)
                else:
                    draft.evict(run, Eviction(Ground.LIMIT))

    def _choose(self, request: Request, rank: float, among: Columns, shared: bool) -> Choice | None:
        draft, room = self.draft, self.draft.room
        if draft.snapshot.leaving or draft.doomed:
            fitting = room.fitting(room.soon, request.shape, among)
            if len(fitting) >= request.shape.nodes:
                return Choice(room.tightest(request.shape, fitting), [])
        own = list(self._outranked(request, rank))
        if shared and (choice := self._take_from_others(request, own, among)):
            return choice
        return victims.cheapest(room, request, among, own, lambda _: True) if own else None

    def _take_from_others(self, request: Request, own: list[Victim], among: Columns) -> Choice | None:
        draft, gpu_type = self.draft, request.shape.gpu_type
        by_right = draft.books.is_guaranteed(request)
        by_type = request.gpus * WHOLE <= draft.books.idle_milli(request.tenant, gpu_type)[0]
        if not by_right and draft.policy.order == "fifo":
            return None
        # Tenants come in order of claim, so a later one can take no more than an earlier one could.
        case = request.shape, by_right, by_type, request.pinned, among is draft.room.shared or request.tenant
        if case in self._hopeless:
            return None
        spare = self._spare_milli(request, by_right=by_right, by_type=by_type)
        if not spare:
            return None
        if self._takings == _MOST_TAKINGS:
            draft.wake_at(draft.now)
            return None

        def allowed(chosen: Sequence[Victim]) -> bool:
            """A guarantee may take a run that only partly borrows, but no run after that."""
            taken: dict[str, list[int]] = {}
            for victim in chosen:
                if victim.ground != Ground.REORDER:
                    taken.setdefault(victim.run.request.tenant, []).append(victim.shared_milli)
            if by_right:
                return all(sum(sizes) - max(sizes) < spare[tenant] for tenant, sizes in taken.items())
            return all(sum(sizes) <= spare[tenant] for tenant, sizes in taken.items())

        others = [
            victim
            for tenant, spare_milli in spare.items()
            for victim in self._runs_of(tenant, Ground.GUARANTEE if by_right else Ground.FAIR_SHARE)
            if victim.run.request.shape.gpu_type == gpu_type
            and victim.id not in draft.doomed
            and (by_right or victim.shared_milli <= spare_milli)
        ]
        choice = victims.cheapest(draft.room, request, among, others, allowed) if by_right else None
        if choice is None and (own or not by_right):
            choice = victims.cheapest(draft.room, request, among, others + own, allowed)
        if choice is None:
            self._hopeless.add(case)
        else:
            self._takings += 1
        return choice

    def _spare_milli(self, request: Request, *, by_right: bool, by_type: bool) -> dict[str, float]:
        """How much each other tenant can be made to give up."""
        draft, books, gpu_type = self.draft, self.draft.books, request.shape.gpu_type
        if gpu_type not in self._borrowers:
            able = (name for name, tenant in draft.snapshot.tenants.items() if tenant.evictable)
            found = ((draft.claim(name), name) for name in able if books.spill_milli(name, gpu_type))
            self._borrowers[gpu_type] = sorted(found, reverse=True)
        beyond_type_milli = request.gpus * WHOLE - books.idle_milli(request.tenant, gpu_type)[0]
        own_claim = -math.inf if by_right else draft.claim(request.tenant, beyond_type_milli)
        spare: dict[str, float] = {}
        for claim, name in self._borrowers[gpu_type]:
            if claim <= own_claim:
                break
            # Use inside a guarantee for any type still borrows another tenant's idle guarantee for this one.
            borrowed = min(books.spill_milli(name, gpu_type), math.inf if by_type else books.borrowed_milli(name))
            milli = min(borrowed, (claim - own_claim) * books.quotas[name].weight + 1e-6)
            if name != request.tenant and milli >= (1 if by_right else WHOLE):
                spare[name] = milli
        return spare

    def _runs_of(self, tenant: str, ground: Ground) -> list[Victim]:
        if (tenant, ground) not in self._victims:
            found = (self._victim(run, ground) for run in self.draft.snapshot.tenants[tenant].evictable.values())
            self._victims[tenant, ground] = [
                each
                for each in found
                if each.shared_milli and (ground == Ground.GUARANTEE or self._may_take_turns(each.run))
            ]
        return self._victims[tenant, ground]

    def _outranked(self, request: Request, rank: float) -> Iterator[Victim]:
        draft = self.draft
        if not draft.snapshot.tenants[request.tenant].evictable or draft.policy.order == "fifo":
            return
        below = rank - math.log(draft.policy.hysteresis)
        for its_rank, run_id, run in draft.standing(request.tenant).runs:
            if its_rank >= below:
                return
            same_type = run.request.shape.gpu_type == request.shape.gpu_type
            if same_type and run_id not in draft.doomed and self._may_take_turns(run):
                yield self._victim(run, Ground.REORDER)

    def _may_take_turns(self, run: Run) -> bool:
        if run.request.resumable and self._delay_s(run):
            self.draft.wake_at(run.started_at + self.draft.policy.min_run_s)
            return False
        return run.request.resumable

    def _delay_s(self, run: Run) -> float:
        return max(0, run.started_at + self.draft.policy.min_run_s - self.draft.now)

    def _victim(self, run: Run, ground: Ground) -> Victim:
        request, snapshot, now = run.request, self.draft.snapshot, self.draft.now
        lost_s = _RESTART_S + (0 if request.resumable else now - run.started_at)
        rate = math.exp(snapshot.predictor.predict(request).log_gittins[int(position(run.ran_s(now)))])
        cost = (request.gpus * lost_s + _DELAY_PRICE * rate) * _PRIORITY_FACTOR**request.priority
        shared_milli = snapshot.shared_milli(request, snapshot.columns(run))
        return Victim(self._delay_s(run), cost, request.id, run, ground, shared_milli)
