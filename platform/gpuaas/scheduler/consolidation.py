"""When enough GPUs are free but scattered, small resumable runs move aside. None moves unless it has a place to go."""

from typing import NamedTuple

from gpuaas.scheduler.draft import Draft
from gpuaas.scheduler.model import Request
from gpuaas.scheduler.ranking import Victim
from gpuaas.scheduler.room import Columns
from gpuaas.scheduler.victims import Choice, cheapest

_SPARE_NODES = 4  # how many of the emptiest nodes are tried, beyond those that the request needs


class Moves(NamedTuple):
    choice: Choice
    homes: list[tuple[Request, list[int]]]  # where each of its victims will go


def find_moves(draft: Draft, request: Request, among: Columns) -> Moves | None:
    room, shape = draft.room, request.shape
    if shape.gpus == 1 or draft.policy.order == "fifo":
        return None
    free = room.free[room.row(shape.gpu_type)][among]
    if free.sum() < request.gpus or _could_be_filled(draft, request, among):
        return None
    emptiest = among[(-free).argsort(kind="stable")[: shape.nodes + _SPARE_NODES]]
    movable = [
        draft.standing(its.tenant).victim(run)._replace(cost=1 + its.gpus)
        for column in emptiest.tolist()
        for run in draft.snapshot.on_node[column].values()
        if (its := run.request).resumable and its.gpus < shape.gpus and its.shape.nodes == 1
        if not (run.leaving or its.pinned)
    ]
    choice = cheapest(room, shape, emptiest, draft.evictable_for(request, movable, by_right=False), draft.now)
    return choice and _rehouse(draft, choice)


def _could_be_filled(draft: Draft, request: Request, among: Columns) -> bool:
    """Scattered GPUs are not worth a restart while one-GPU jobs wait to use them."""
    waiting = draft.wanting_one_gpu.get(request.shape.gpu_type, ())
    return bool(waiting) if among is draft.room.shared else request.tenant in waiting


def _rehouse(draft: Draft, choice: Choice) -> Moves | None:
    trial, homes = draft.room.fork(), []
    trial.free[:, choice.columns] = 0
    for victim in sorted(choice.victims, key=_largest_first):
        request = victim.run.request
        fitting = trial.fitting(trial.free, request.shape, draft.reaches(request)[-1][0])
        if not len(fitting):
            return None
        homes.append((request, trial.tightest(request.shape, fitting)))
        trial.take(request.shape, homes[-1][1])
    return Moves(choice, homes)


def _largest_first(victim: Victim) -> tuple[int, str]:
    return -victim.gpus, victim.id
