"""Cards that a plan is emptying for a fraction. Its tenant's next fractions wait for those, and evict nobody."""

from collections import defaultdict
from dataclasses import dataclass

from gpuaas.scheduler.model import WHOLE, Request
from gpuaas.scheduler.room import Place, Room


@dataclass
class _Left:
    column: int
    milli: int
    memory_mib: int


class PromisedCards:
    def __init__(self, room: Room) -> None:
        self._room = room
        self._left: dict[object, list[_Left]] = defaultdict(list)

    def note(self, request: Request, place: Place) -> None:
        """Such a promise is by count, so it may turn out to be the node's smallest card."""
        shape, part = request.shape, request.shape.part
        if part.is_fraction and not place.seats:
            [column] = place.columns
            sizes = (each.memory_mib for each in self._room.nodes[column].cards if each.serves(shape.gpu_type, part))
            self._left[_company(request)].append(_Left(column, WHOLE - part.milli, min(sizes) - part.memory_mib))

    def join(self, request: Request) -> int | None:
        """Takes room on the first that has it, and returns its node's column."""
        part, (_, *sizes) = request.shape.part, self._room.needs(request.shape)
        for left in self._left.get(_company(request), ()):
            has_sizes = all(self._room.soon[row, left.column] >= need for row, need in sizes)
            if has_sizes and part.milli <= left.milli and part.memory_mib <= left.memory_mib:
                left.milli -= part.milli
                left.memory_mib -= part.memory_mib
                return left.column
        return None


def _company(request: Request) -> object:
    """Those that have the same may use the same nodes, and share a card."""
    return request.tenant, request.preemptible, request.pinned, request.shape.gpu_type, request.shape.part.circle
