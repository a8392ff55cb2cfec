"""A resumable fraction that is slowed by the others on its card moves, if an idler card has room for it."""

from gpuaas.scheduler import bookings
from gpuaas.scheduler.decisions import Eviction, Ground
from gpuaas.scheduler.draft import Draft
from gpuaas.scheduler.model import Request, Seat, user_key
from gpuaas.scheduler.reservations import Reservations
from gpuaas.scheduler.room import Place

# A card that is busier than this would be little better. Lower moves less work, and leaves more of it slow.
_IDLE_LOAD = 0.35
# A card's load says nothing of a run that is younger than this. Shorter draws more onto one that is still starting.
_WARM_UP_S = 120


class Relief:
    def __init__(self, draft: Draft, reservations: Reservations) -> None:
        self.draft, self.reservations = draft, reservations

    def move_crowded_runs(self) -> None:
        """Into room that nothing waiting has taken. One leaves a card at a time: that may be enough for the rest."""
        draft, seating = self.draft, self.draft.room.seating
        for _, run in sorted(draft.snapshot.leaving.items()) if draft.snapshot.crowded else ():
            if run.crowded and (place := self.idler_place(run.request, than=run.seats[0].card)):
                self._keep(run.request, place)
        for _, run in sorted(draft.snapshot.crowded.items()):
            request, neighbours = run.request, seating.residents[seating.index[run.seats[0].card]]
            if not request.resumable or len(neighbours) == 1 or any(each.leaving for each in neighbours):
                continue
            if (safe_until := run.started_at + draft.policy.min_run_s) > draft.now:
                draft.wake_at(safe_until)
            elif place := self.idler_place(request, than=run.seats[0].card):
                draft.evict(run, Eviction(Ground.CROWDED))
                self._keep(request, place)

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

    def _keep(self, request: Request, place: Place) -> None:
        """So that no other moves for the same room."""
        room = self.draft.room
        is_shared = room.seating.residents[room.seating.index[place.seats[0].card]]
        bookings.promise(room, self.draft.books, request, place if is_shared else Place(place.columns))

    def _is_over_a_limit(self, request: Request, *, joining: bool) -> bool:
        """A run that moves takes its own part along, so only a newly closed card can add to any use."""
        books, is_closed = self.draft.books, bool(request.shape.part.closed_for)
        if request.id not in self.draft.snapshot.running:
            return bool(books.limits_in_the_way(request, joining=joining and is_closed))
        return is_closed and not joining and bool(books.limits_in_the_way(request) - {user_key(request.user)})

    def _load(self, seat: Seat) -> float:
        """Unknown counts as busy, and so does a card that has lately gained a resident."""
        draft, index = self.draft, self.draft.room.seating.index[seat.card]
        residents, load = draft.room.seating.residents[index], draft.room.seating.cards[index].load
        if not residents:
            return 0
        if load is None or residents != draft.snapshot.room.seating.residents[index]:
            return 1
        newest_at = max(draft.snapshot.running[each.id].started_at for each in residents)
        return load if draft.now - newest_at >= _WARM_UP_S else 1
