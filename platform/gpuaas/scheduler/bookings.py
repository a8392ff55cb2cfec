"""A request comes to a place, is told to go, and is gone: each step in the room and in the books at once."""

from gpuaas.scheduler.books import Books
from gpuaas.scheduler.model import Request
from gpuaas.scheduler.room import Place, Room
from gpuaas.scheduler.seating import NOW, SOON


def take(room: Room, books: Books, request: Request, place: Place) -> None:
    _charge_held(room, books, request, place, 1)
    _charge_shared(room, books, request, place, 1)
    room.take(request, place)


def promise(room: Room, books: Books, request: Request, place: Place) -> None:
    _charge_held(room, books, request, place, 1)
    _charge_shared(room, books, request, place, 1)
    room.promise(request, place)


def promise_beside(room: Room, books: Books, request: Request, column: int) -> None:
    """For a fraction, on a card that is promised to another of its tenant's. A closed one is counted whole already."""
    own_milli, place = request.own_milli, Place([column])
    if request.shape.part.closed_for:
        books.hold(request, own_milli, -own_milli)
    else:
        _charge_held(room, books, request, place, 1)
        _charge_shared(room, books, request, place, 1)
    room.promise_beside(request, place.columns)


def dismiss(room: Room, books: Books, request: Request, place: Place) -> None:
    """It counts against limits until it is released, and against guarantees no longer."""
    room.dismiss(request, place)
    _charge_shared(room, books, request, place, -1)


def release(room: Room, books: Books, request: Request, place: Place, *, was_dismissed: bool) -> None:
    room.release(request, place, was_dismissed=was_dismissed)
    _charge_held(room, books, request, place, -1)
    if not was_dismissed:
        _charge_shared(room, books, request, place, -1)


def _charge_held(room: Room, books: Books, request: Request, place: Place, sign: int) -> None:
    own_milli = request.shape.gpus * request.shape.part.milli * len(place.columns)
    books.hold(request, sign * own_milli, sign * _more_unfilled_milli(room, request, place, NOW))


def _charge_shared(room: Room, books: Books, request: Request, place: Place, sign: int) -> None:
    milli = sign * (request.shape.gpus * request.shape.part.milli + _more_unfilled_milli(room, request, place, SOON))
    shared = [column for column in place.columns if room.is_shared[column]]
    rented = sum(map(room.is_rented.__getitem__, shared))
    closed = sum(map(room.is_closed.__getitem__, place.columns))
    books.share(request, milli * len(shared), closed_milli=milli * closed, rented_milli=milli * rented)


def _more_unfilled_milli(room: Room, request: Request, place: Place, view: int) -> int:
    """What a request that is not seated would add, by sitting down, to the unfilled part of closed cards."""
    part = request.shape.part
    if not part.closed_for:
        return 0
    has_company = any(room.seating.milli[view, room.seating.index[seat.card]] for seat in place.seats)
    return -part.milli if has_company else part.unfilled_milli()
