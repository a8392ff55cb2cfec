"""Where runs that move aside will go: into room that is free now, by the same choice that will place them."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from gpuaas.scheduler.model import Request, Run
from gpuaas.scheduler.placement.choice import choose
from gpuaas.scheduler.placement.mix import Mix
from gpuaas.scheduler.policy import Policy
from gpuaas.scheduler.room import Columns, Place, Room

Homes = list[tuple[Request, Place]]


@dataclass(frozen=True)
class Rehousing:
    mix: Mix
    policy: Policy
    reach: Callable[[Run], Columns]  # the nodes that a run may move to

    def homes(self, room: Room, request: Request, columns: Sequence[int], movers: Iterable[Run]) -> Homes | None:
        """Once the request has their room on these nodes. None unless all have one, and no tenant closes more cards."""
        trial, movers = room.fork(), sorted(movers, key=_largest_first)
        for run in movers:
            trial.dismiss(run.request, trial.place(run))
        closed = {run.seats[0].card: part for run in movers if (part := run.request.shape.part).closed_for}
        given_up = Counter[str]()
        for card, part in closed.items():
            if not trial.seating.staying(trial.seating.index[card]):
                given_up[part.closed_for] += 1
            elif part.circle != request.shape.part.circle:
                return None  # those who stay would pay for a larger unfilled part, perhaps at a higher rate
        trial.promise(request, trial.to_promise(request.shape, columns))
        homes = []
        for run in movers:
            its, tenant = run.request, run.request.shape.part.closed_for
            if (place := self.place(trial, its, self.reach(run), may_close=given_up[tenant] > 0)) is None:
                return None
            given_up[tenant] -= bool(tenant) and not trial.seating.residents[trial.seating.index[place.seats[0].card]]
            trial.take(its, place)
            homes.append((its, place))
        return homes

    def place(self, room: Room, request: Request, among: Columns, *, may_close: bool = True) -> Place | None:
        closes = bool(request.shape.part.closed_for)
        for joining in (True, False)[: 1 + may_close] if closes else (False,):
            if len(fitting := room.fitting(room.free, request.shape, among, joining=joining)) >= request.shape.nodes:
                return choose(room, request, fitting, self.mix, self.policy, joining=joining)
        return None


def _largest_first(run: Run) -> tuple[int, str]:
    return -run.request.own_milli, run.request.id
