"""Evictions that a tenant's own limits call for."""

from gpuaas.scheduler import bookings
from gpuaas.scheduler.clearings import by_card, one_by_one
from gpuaas.scheduler.decisions import Eviction, Ground
from gpuaas.scheduler.draft import Draft
from gpuaas.scheduler.model import Request, Run, user_key
from gpuaas.scheduler.ranking import Victim
from gpuaas.scheduler.victims import Choice


class _Afterwards:
    """The pool as it will be when the tenant's runs that are on their way out have ended."""

    def __init__(self, draft: Draft, tenant: str) -> None:
        self.room, self.books = draft.room.fork(), draft.books.fork()
        for each in (*draft.snapshot.leaving, *draft.doomed):
            if (run := draft.snapshot.running[each]).request.tenant == tenant:
                self.remove(run, was_dismissed=True)

    def remove(self, run: Run, *, was_dismissed: bool = False) -> None:
        bookings.release(self.room, self.books, run.request, self.room.place(run), was_dismissed=was_dismissed)

    def is_alone(self, fraction: Run) -> bool:
        return len(self.room.seating.residents[self.room.seating.index[fraction.seats[0].card]]) == 1


def enforce_limits(draft: Draft, tenant: str) -> None:
    """After a limit is lowered, preemptible work makes way, lowest rank first. Other work goes on."""
    if not any(draft.books.passed_limits(run.request) for run in draft.snapshot.tenants[tenant].evictable.values()):
        return
    after, leaving_milli = _Afterwards(draft, tenant), draft.books.quotas[tenant].leaving_elsewhere_milli
    for victim in one_by_one(by_card(draft.room, [victim for _, victim in draft.standing(tenant).runs])):
        if any(used - leaving_milli.get(key, 0) > limit for key, used, limit in after.books.limits(victim.run.request)):
            after.remove(victim.run)
            if victim.safe_until > draft.now:
                draft.wake_at(victim.safe_until)
            else:
                draft.evict(victim.run, Eviction(Ground.LIMIT))


def with_place_under_limits(draft: Draft, request: Request, choice: Choice, own: list[Victim]) -> Choice | None:
    """`choice` makes room for the request. This adds those of `own` that must go too, for its limits' sake."""
    after, victims = _Afterwards(draft, request.tenant), list(choice.victims)
    for victim in victims:
        after.remove(victim.run)

    def in_the_way() -> set[str]:
        joining = bool(request.shape.part.closed_for and after.room.to_promise(request.shape, choice.columns).seats)
        return after.books.limits_in_the_way(request, joining=joining)

    chosen = {victim.id for victim in victims}
    for bundle in by_card(after.room, [each for each in own if each.id not in chosen]):
        for victim in one_by_one([bundle]):
            its = victim.run.request
            # A fraction that leaves others on its closed card gives back nothing but its user's part.
            frees_quota = not its.shape.part.closed_for or bundle.mates or after.is_alone(victim.run)
            relieved = {key for key, _, _ in after.books.limits(its)} if frees_quota else {user_key(its.user)}
            if in_the_way() & relieved:
                after.remove(victim.run)
                victims.append(victim)
    return None if in_the_way() else Choice(choice.columns, victims)
