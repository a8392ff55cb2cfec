"""Whom a request may evict.

Within its guarantee: any tenant's preemptible work that is borrowing. Otherwise only resumable work: its own tenant's
that it clearly outranks, and that of tenants who would still have more of the surplus than its own.
"""

import math
from collections.abc import Sequence
from itertools import takewhile

from gpuaas.scheduler.consolidation import find_moves
from gpuaas.scheduler.decisions import Cause, Eviction, Ground, Wait
from gpuaas.scheduler.draft import Draft
from gpuaas.scheduler.model import WHOLE, Request
from gpuaas.scheduler.ranking import Victim
from gpuaas.scheduler.room import Columns
from gpuaas.scheduler.victims import Choice, cheapest

# Requests that evict in one plan. Each search may read every run; what is left over gets the next plan, at once.
_MOST_TAKINGS = 32


class Preemption:
    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self._hopeless: set[object] = set()
        self._takings = 0
        self._borrowers: dict[str, list[tuple[float, str]]] = {}

    def make_room(self, request: Request, rank: float, among: Columns, *, shared: bool) -> Wait | None:
        """By the gentlest means: waiting for runs that are leaving anyway, else moving runs, else evicting them."""
        draft, room = self.draft, self.draft.room
        if draft.snapshot.leaving or draft.doomed:
            fitting = room.fitting(room.soon, request.shape, among)
            if len(fitting) >= request.shape.nodes:
                return self._carry_out(request, Choice(room.tightest(request.shape, fitting), []))
        if self._takings == _MOST_TAKINGS:
            draft.wake_at(draft.now)
            return None
        # A borrower that was evicted once is likely to be again, so others are not restarted on its account.
        is_passing = shared and request.ran_s and not draft.books.is_guaranteed(request)
        if not is_passing and (moves := find_moves(draft, request, among)):
            wait = self._carry_out(request, moves.choice, Ground.CONSOLIDATE)
            for moved, columns in moves.homes:
                room.promise(moved.shape, columns)
                draft.plan.promised.append(moved.id)
            return wait
        own = self._outranked(request, rank, shared=shared)
        choice = self._take_from_others(request, own, among) if shared else None
        choice = choice or cheapest(room, request.shape, among, own, draft.now)
        return choice and self._carry_out(request, choice)

    def enforce_limits(self, tenant: str) -> None:
        """After a limit is lowered, preemptible work makes way, lowest rank first. Other work goes on."""
        draft = self.draft
        evictable = draft.snapshot.tenants[tenant].evictable.values()
        if not any(used > limit for run in evictable for _, used, limit in draft.books.limits(run.request)):
            return
        after = draft.books.fork()
        for run in draft.snapshot.leaving.values():
            after.charge(run.request, -run.request.gpus * WHOLE, 0)
        for _, victim in draft.standing(tenant).runs:
            request = victim.run.request
            if any(used > limit for _, used, limit in after.limits(request)):
                after.charge(request, -request.gpus * WHOLE, 0)
                if victim.safe_until > draft.now:
                    draft.wake_at(victim.safe_until)
                else:
                    draft.evict(victim.run, Eviction(Ground.LIMIT))

    def _carry_out(self, request: Request, choice: Choice, ground: Ground | None = None) -> Wait:
        """If a victim is short of its minimum run time, the room is kept and nobody is evicted until then."""
        draft = self.draft
        safe_until = max((victim.safe_until for victim in choice.victims), default=draft.now)
        if safe_until > draft.now:
            draft.wake_at(safe_until)
        of_others = Ground.GUARANTEE if draft.books.is_guaranteed(request) else Ground.FAIR_SHARE
        for victim in choice.victims:
            its_ground = ground or (Ground.REORDER if victim.run.request.tenant == request.tenant else of_others)
            draft.evict(victim.run, None if safe_until > draft.now else Eviction(its_ground, request.id))
        draft.promise(request, choice.columns)
        self._borrowers.clear()
        self._takings += bool(choice.victims)
        return Wait(Cause.MAKING_ROOM, {"runs": len(choice.victims)})

    def _take_from_others(self, request: Request, own: list[Victim], among: Columns) -> Choice | None:
        draft = self.draft
        by_right = draft.books.is_guaranteed(request)
        by_type = request.gpus * WHOLE <= draft.books.idle_milli(request.tenant, request.shape.gpu_type)[0]
        # Tenants come in order of claim, so a later one can take no more than an earlier one could.
        case = request.shape, by_right, by_type, request.pinned, among is draft.room.shared or request.tenant
        if case in self._hopeless or (draft.policy.order == "fifo" and not by_right):
            return None
        if not by_right and request.ran_s and draft.now - request.queued_at < draft.policy.turn_after_s:
            return None  # or each eviction would set off the next
        spare = self._spare_milli(request, by_right=by_right, by_type=by_type)
        if not spare:
            return None

        def allowed(chosen: Sequence[Victim]) -> bool:
            """A guarantee may take a run that only partly borrows, but no run after that."""
            taken: dict[str, list[int]] = {}
            for victim in chosen:
                if victim.run.request.tenant in spare:
                    taken.setdefault(victim.run.request.tenant, []).append(victim.shared_milli)
            if by_right:
                return all(sum(sizes) - max(sizes) < spare[tenant] for tenant, sizes in taken.items())
            return all(sum(sizes) <= spare[tenant] for tenant, sizes in taken.items())

        theirs = (
            victim
            for tenant, spare_milli in spare.items()
            for victim in draft.standing(tenant).victims
            if victim.shared_milli and (by_right or victim.shared_milli <= spare_milli)
        )
        others = draft.evictable_for(request, theirs, by_right=by_right)
        choice = cheapest(draft.room, request.shape, among, others, draft.now, allowed) if by_right else None
        if choice is None and (own or not by_right):
            choice = cheapest(draft.room, request.shape, among, others + own, draft.now, allowed)
        if choice is None:
            self._hopeless.add(case)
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
        for claim, name in takewhile(lambda each: each[0] > own_claim, self._borrowers[gpu_type]):
            # Use inside a guarantee for any type still borrows another tenant's idle guarantee for this one.
            borrowed = min(books.spill_milli(name, gpu_type), math.inf if by_type else books.borrowed_milli(name))
            milli = min(borrowed, (claim - own_claim) * books.quotas[name].weight + 1e-6)
            if name != request.tenant and milli >= (1 if by_right else WHOLE):
                spare[name] = milli
        return spare

    def _outranked(self, request: Request, rank: float, *, shared: bool) -> list[Victim]:
        draft = self.draft
        if not draft.snapshot.tenants[request.tenant].evictable or draft.policy.order == "fifo":
            return []
        below = rank - math.log(draft.policy.hysteresis) * (2 if shared and request.ran_s else 1)
        lower = takewhile(lambda each: each[0] < below, draft.standing(request.tenant).runs)
        return draft.evictable_for(request, (victim for _, victim in lower), by_right=False)
