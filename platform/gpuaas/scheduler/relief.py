"""A resumable fraction that is slowed by the others on its card moves, if an idler card has room for it."""

from gpuaas.scheduler import bookings
from gpuaas.scheduler.decisions import Eviction, Ground
from gpuaas.scheduler.draft import Draft
from gpuaas.scheduler.model import Request, Seat, user_key
from gpuaas.scheduler.reservations import Reservations
from gpuaas.scheduler.room import Place

# A card that is busier than this would be little better. Lower moves less work, and leaves more of it slow.
_IDLE_LOAD = 0.35


class Relief:
    def __init__(self, draft: Draft, reservations: Reservations) -> None:
        self.draft, self.reservations = draft, reservations

    def move_crowded_runs(self) -> None:
        """Into room that nothing waiting has taken. One leaves a card at a time: that may be enough for the rest."""
        draft, seating = self.draft, self.draft.room.seating
        for _, run in sorted(draft.snapshot.crowded.items()):
            request, neighbours = run.request, seating.residents[seating.index[run.seats[0].card]]
            if not request.resumable or len(neighbours) == 1 or any(each.leaving for each in neighbours):
                continue
            if (safe_until := run.started_at + draft.policy.min_run_s) > draft.now:
                draft.wake_at(safe_until)
            elif place := self.idler_place(request, than=run.seats[0].card):
                draft.evict(run, Eviction(Ground.CROWDED))
                is_shared = seating.residents[seating.index[place.seats[0].card]]
                bookings.promise(draft.room, draft.books, request, place if is_shared else Place(place.columns))

    def idler_place(self, request: Request, *, than: str) -> Place | None:
        """A card that is in use comes before an empty one, which would cost its tenant or the pool more."""
        draft, room, seating = self.draft, self.draft.room, self.draft.room.seating
        for joining in (True, False):
            if self._is_over_a_limit(request, joining=joining):
                continue
            spots = room.open_spots(room.free, request.shape, joining=joining)
            for among, shared in draft.every_reach(request):
                fitting = room.fitting(room.free, request.shape, among, joining=joining)
                seats = room.seats_among(spots, self.reservations.open_to(request, fitting, shared=shared))
                idle = [(load, s) for s in seats if s.card != than and (load := self._load(s)) <= _IDLE_LOAD]
                if idle:
                    _, seat = min(idle)
                    return Place([int(seating.column[seating.index[seat.card]])], (seat,))
        return None

    def _is_over_a_limit(self, request: Request, *, joining: bool) -> bool:
        """A run that moves takes its own part along, so only a newly closed card can add to any use."""
        books, is_closed = self.draft.books, bool(request.shape.part.closed_for)
        if request.id not in self.draft.snapshot.running:
            return bool(books.limits_in_the_way(request, joining=joining and is_closed))
        return is_closed and not joining and bool(books.limits_in_the_way(request) - {user_key(request.user)})

    def _load(self, seat: Seat) -> float:
        """Unknown counts as busy, and so does a card that has gained a resident since it was measured."""
        index = self.draft.room.seating.index[seat.card]
        residents, load = self.draft.room.seating.residents[index], self.draft.room.seating.cards[index].load
        if not residents:
            return 0
        return load if load is not None and residents == self.draft.snapshot.room.seating.residents[index] else 1
