"""When enough GPUs are free but scattered, small resumable runs move aside. None moves unless it has a place to go."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from gpuaas.scheduler.draft import Draft, Reach
from gpuaas.scheduler.model import WHOLE, Request
from gpuaas.scheduler.ranking import Victim
from gpuaas.scheduler.room import Place
from gpuaas.scheduler.victims import Choice, cheapest

_SPARE_NODES = 4  # how many of the emptiest nodes are tried, beyond those that the request needs


class Moves(NamedTuple):
    choice: Choice
    homes: list[tuple[Request, list[int]]]  # where each of its victims will go


class Consolidation:
    def __init__(self, draft: Draft) -> None:
        self.draft = draft

    def find_moves(self, request: Request, reach: Reach) -> Moves | None:
        draft, room, shape = self.draft, self.draft.room, request.shape
        if shape.gpus == 1 or draft.policy.order == "fifo":
            return None
        free = room.free[room.row(shape.gpu_type)][reach.among]
        if free.sum() < request.gpus or self._could_be_filled(request, shared=reach.shared):
            return None
        emptiest = reach.among[(-free).argsort(kind="stable")[: shape.nodes + _SPARE_NODES]]
        movable = [
            replace(draft.standing(its.tenant).victim(run), cost=1 + its.gpus)
            for column in emptiest.tolist()
            for run in draft.snapshot.on_node[column].values()
            if (its := run.request).resumable and its.gpus < shape.gpus and its.shape.nodes == 1
            if not (run.leaving or its.pinned or its.shape.is_part)
        ]
        choice = cheapest(room, shape, emptiest, draft.evictable_for(request, movable, by_right=False), draft.now)
        return choice and _rehouse(draft, choice)

    def _could_be_filled(self, request: Request, *, shared: bool) -> bool:
        """Scattered GPUs are not worth a restart while one-GPU jobs wait that may use them."""
        books, gpu_type = self.draft.books, request.shape.gpu_type
        return any(
            (shared or last.tenant == request.tenant)
            and last.id not in self.draft.plan.starts
            and not books.limits_in_the_way(last)
            and (last.preemptible or not shared or books.open_to_firm_milli(last.tenant, gpu_type) >= WHOLE)
            for last in self._wanting_one_gpu.get(gpu_type, ())
        )

    @cached_property
    def _wanting_one_gpu(self) -> dict[str, list[Request]]:
        """By GPU type: the youngest request of each such batch, of tenants with funds."""
        found: dict[str, list[Request]] = {}
        for name, tenant in self.draft.snapshot.tenants.items():
            for batch in tenant.batches.values() if self.draft.books.quotas[name].funded else ():
                if batch[-1].gpus == 1 and not batch[-1].pinned:
                    found.setdefault(batch[-1].shape.gpu_type, []).append(batch[-1])
        return found


def _rehouse(draft: Draft, choice: Choice) -> Moves | None:
    trial, homes = draft.room.fork(), []
    trial.free[:, choice.columns] = 0
    for victim in sorted(choice.victims, key=_largest_first):
        request = victim.run.request
        reach = draft.widest(request, draft.reaches(request))
        if reach is None or not len(fitting := trial.fitting(trial.free, request.shape, reach.among)):
            return None
        homes.append((request, trial.tightest(request.shape, fitting)))
        trial.take(request, Place(homes[-1][1]))
    return Moves(choice, homes)


def _largest_first(victim: Victim) -> tuple[int, str]:
    return -victim.gpus, victim.id
