"""Resumable jobs of one tenant that take turns on its GPUs, so that each makes progress."""

from dataclasses import replace

from gpuaas.scheduler.draft import Draft
from gpuaas.scheduler.model import Request
from gpuaas.scheduler.ranking import Victim


def giving_way_to(draft: Draft, request: Request) -> list[Victim]:
    """The runs whose turn is over. The one that has run longest beyond it is the cheapest."""
    # One that has just given way sits a turn out, or it would only take the place of the next in line.
    if (rested_at := request.queued_at + (request.turn_s or 0)) > draft.now and request.ran_s:
        draft.wake_at(rested_at)
        return []
    found = []
    for victim in draft.standing(request.tenant).victims:
        its, ran_s = victim.run.request, draft.now - victim.run.started_at
        if its.turn_s and its.priority <= request.priority:
            if ran_s >= its.turn_s:
                found.append(replace(victim, cost=1 + its.turn_s / ran_s))
            else:
                draft.wake_at(victim.run.started_at + its.turn_s)
    return draft.evictable_for(request, found, by_right=False)
