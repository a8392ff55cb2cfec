"""One plan. Tenants take turns, and on each turn a tenant's best request starts, makes room, or waits."""

import heapq

from gpuaas.scheduler.decisions import Cause, Plan, Wait
from gpuaas.scheduler.draft import Draft
from gpuaas.scheduler.model import ANY, EACH_USER, WHOLE, Request
from gpuaas.scheduler.policy import Policy
from gpuaas.scheduler.preemption import Preemption
from gpuaas.scheduler.ranking import OVERDUE, STEP_S, Ranked
from gpuaas.scheduler.reservations import Reservations
from gpuaas.scheduler.room import Columns
from gpuaas.scheduler.snapshot import Snapshot

_FIRM = "firm"
# Quota cannot be backfilled, so it is kept for a request only after this wait.
_QUOTA_PATIENCE_S = 1800


def plan(snapshot: Snapshot, now: float, policy: Policy) -> Plan:
    return _Cycle(Draft(snapshot, now, policy)).run()


class _Cycle:
    def __init__(self, draft: Draft) -> None:
        self.draft, self.waits = draft, draft.plan.waits
        self.preemption, self.reservations = Preemption(draft), Reservations(draft)
        self.served: set[str] = set()
        self.kept_quota: set[tuple[str, str]] = set()  # a tenant, or ANY for all, and the limit's key

    def run(self) -> Plan:
        draft, snapshot = self.draft, self.draft.snapshot
        for tenant in snapshot.limited:
            self.preemption.enforce_limits(tenant)
        for request in filter(None, map(snapshot.waiting.get, snapshot.promised)):
            standing = draft.standing(request.tenant)
            self._serve(standing.ranked(request, 0, standing.held), last_try=False)

        queues = {name: draft.standing(name).queue.copy() for name, each in snapshot.tenants.items() if each.batches}
        turns = sorted(self._turn(tenant, queue[0]) for tenant, queue in queues.items())
        while turns:
            tenant = heapq.heappop(turns)[-1]
            if self._take_turn(tenant, queues[tenant]) and queues[tenant]:
                heapq.heappush(turns, self._turn(tenant, queues[tenant][0]))
        if len(snapshot.waiting) > len(draft.plan.starts) and draft.policy.order != "fifo":
            draft.wake_at(draft.now - draft.now % STEP_S + STEP_S)
        return draft.plan

    def _turn(self, tenant: str, best: Ranked) -> tuple[int, float, float, str]:
        """Idle guarantees first, then what is overdue, then the least claim on the surplus."""
        draft = self.draft
        has_idle = any(draft.books.idle_milli(tenant, best.request.shape.gpu_type))
        tier = 0 if has_idle else 1 if -best.minus_rank == OVERDUE else 2
        by_age = tier == 1 or draft.policy.order == "fifo"
        return tier, 0 if by_age else draft.claim(tenant), best.queued_at, tenant

    def _take_turn(self, tenant: str, queue: list[Ranked]) -> bool:
        """Goes down the tenant's queue until a request gets room."""
        draft, waits = self.draft, self.waits
        if not draft.books.quotas[tenant].funded:
            waits[tenant] = Wait(Cause.NO_FUNDS)
            return False
        while queue:
            best = heapq.heappop(queue)
            request = best.request
            if request.kind in waits:
                continue
            if request.id in self.served or self._serve(best, last_try=True):
                batch = draft.snapshot.tenants[tenant].batches[request.batch]
                if (place := best.place + 1) < len(batch):
                    held = draft.books.holdings[tenant].held
                    heapq.heappush(queue, draft.standing(tenant).ranked(batch[place], place, held))
                return True
            if draft.policy.order == "fifo":
                waits[request.id] = waits.pop(request.batch if request.batch in waits else request.kind)
                waits[tenant] = Wait(Cause.IN_LINE)
                return False
        return False

    def _serve(self, ranked: Ranked, *, last_try: bool) -> bool:
        """Whether it started or was promised room. On its `last_try`, it may reserve, and its wait is noted."""
        draft, room, request = self.draft, self.draft.room, ranked.request
        shape = request.shape
        if not draft.books.quotas[request.tenant].funded:
            return False
        if wait := self._limit_wait(request):
            if last_try:
                self.waits[request.batch] = wait
            return False
        reaches = draft.reaches(request)
        firm_wait = self._firm_wait(request) if reaches and reaches[-1][1] else None
        barred = reaches.pop() if firm_wait else None

        reserved = False
        for among, shared in reaches:
            fitting = room.fitting(room.free, shape, among)
            if len(fitting) >= shape.nodes:
                fitting, reserved = self.reservations.open_to(request, fitting, shared=shared), True
            if len(fitting) >= shape.nodes:
                draft.start(request, room.tightest(shape, fitting))
                self.served.add(request.id)
                return True
        if reaches and (
            wait := self.preemption.make_room(request, -ranked.minus_rank, reaches[-1][0], shared=reaches[-1][1])
        ):
            self.waits[request.id] = wait
            self.served.add(request.id)
            return True

        if not last_try:
            return False
        if reserved:
            self.waits[request.batch] = Wait(Cause.BEHIND_RESERVATION)
        elif reaches:
            self._wait_for_room(request, *reaches[-1], len(fitting))
        elif barred and self._lacks_only_room(request, barred[0]):
            self._wait_for_room(request, *barred, len(room.fitting(room.free, shape, barred[0])))
        else:
            self.waits[request.kind] = firm_wait or Wait(Cause.PINNED_NODE_CLOSED)
        return False

    def _wait_for_room(self, request: Request, among: Columns, shared: bool, fitting_nodes: int) -> None:
        room = self.draft.room
        most_free = max(room.free[room.row(request.shape.gpu_type)][among].tolist(), default=0)
        figures = {"most_free": max(0, most_free), "fitting_nodes": fitting_nodes}
        self.waits[request.kind] = Wait(Cause.PINNED_NODE_FULL if request.pinned else Cause.NO_ROOM, figures)
        if self.reservations.reserve(request, among, shared=shared) and not request.pinned:
            self.waits[request.id] = Wait(Cause.RESERVING, figures)

    def _limit_wait(self, request: Request) -> Wait | None:
        if not self.draft.books.quotas[request.tenant].limit_milli:
            return None
        needed_milli, limits = request.gpus * WHOLE, list(self.draft.books.limits(request))
        for key, used_milli, limit_milli in limits:
            if used_milli + needed_milli > limit_milli:
                if self._is_impatient(request) and all(needed_milli <= limit for _, _, limit in limits):
                    self.kept_quota.add((request.tenant, key))
                cause = (
                    Cause.LIMIT if key == ANY else Cause.USER_LIMIT if key.startswith(EACH_USER) else Cause.TYPE_LIMIT
                )
                return Wait(cause, {"used_milli": used_milli, "limit_milli": limit_milli})
        kept = any((request.tenant, key) in self.kept_quota for key, _, _ in limits)
        return Wait(Cause.BEHIND_RESERVATION) if kept else None

    def _firm_wait(self, request: Request) -> Wait | None:
        """Work that cannot be evicted must stay off other tenants' guarantees, even while they are idle."""
        if request.preemptible:
            return None
        books, tenant, gpu_type = self.draft.books, request.tenant, request.shape.gpu_type
        needed_milli, open_milli = request.gpus * WHOLE, books.open_to_firm_milli(tenant, gpu_type)
        if needed_milli <= open_milli:
            kept = (tenant, _FIRM) in self.kept_quota or (
                (ANY, _FIRM) in self.kept_quota and not books.is_guaranteed(request)
            )
            return Wait(Cause.BEHIND_RESERVATION) if kept else None
        if self._is_impatient(request) and needed_milli <= books.ever_open_to_firm_milli(tenant, gpu_type):
            self.kept_quota |= {(tenant, _FIRM), (ANY, _FIRM)}
        return Wait(Cause.GUARANTEED_TO_OTHERS, {"open_milli": open_milli})

    def _lacks_only_room(self, request: Request, among: Columns) -> bool:
        """In a full pool nothing is open to firm work, but it is room that it waits for, and may reserve."""
        room, shape = self.draft.room, request.shape
        could_run = request.gpus * WHOLE <= self.draft.books.ever_open_to_firm_milli(request.tenant, shape.gpu_type)
        return could_run and len(room.fitting(room.free, shape, among)) < shape.nodes

    def _is_impatient(self, request: Request) -> bool:
        return request.gpus > 1 and self.draft.now - request.queued_at >= _QUOTA_PATIENCE_S
