"""A request's nodes and cards."""

from gpuaas.scheduler.model import Request, Seat
from gpuaas.scheduler.placement.mix import Mix
from gpuaas.scheduler.policy import Policy
from gpuaas.scheduler.room import Columns, Place, Room
from gpuaas.scheduler.seating import NOW


def choose(room: Room, request: Request, fitting: Columns, mix: Mix, policy: Policy, *, joining: bool = False) -> Place:
    """`fitting` has enough nodes with room now. A fraction that is `joining` opens no new card."""
    shape, seating = request.shape, room.seating
    columns = room.tightest(shape, fitting)
    if shape.is_part:
        seats = room.seats_among(room.open_spots(room.free, shape, joining=joining), columns)
        return Place(columns, (max(seats, key=lambda seat: seating.milli[NOW, seating.index[seat.card]]),))
    cards = (each for column in columns for each in seating.empty_cards(shape.gpu_type, column)[: shape.gpus])
    return Place(columns, tuple(Seat(seating.cards[each].id) for each in cards))
