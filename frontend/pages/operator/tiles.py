"""One GPU as the map draws it: who has which part of it, and what keeps the rest from being used."""

from dataclasses import dataclass

from gpuaas.protocol.fleet import Booking, Device
from gpuaas.scheduler.model import WHOLE


@dataclass(frozen=True)
class Holder:
    slug: str
    name: str
    hue: int
    gpus: float


@dataclass(frozen=True)
class Piece:
    booking: Booking
    holder: Holder
    left_percent: float
    width_percent: float


@dataclass(frozen=True)
class Tile:
    device: Device
    pieces: list[Piece]
    is_closed: bool  # to all but the tenant whose fractions it has

    @property
    def largest(self) -> Piece | None:
        return max(self.pieces, key=lambda each: each.width_percent, default=None)

    @property
    def is_split(self) -> bool:
        return self.device.mig_on or any(each.sharing for each in self.device.bookings)

    @property
    def tenants(self) -> int:
        return len({each.tenant for each in self.device.bookings})

    @property
    def is_switching(self) -> bool:
        return self.device.mig_on != self.device.mig_allowed

    @property
    def unfilled_milli(self) -> int:
        return self._empty_milli if self.is_closed else 0

    @property
    def free_milli(self) -> int:
        takes_work = self.device.present and not (self.device.cordoned or self.is_switching or self.is_closed)
        return self._empty_milli if takes_work else 0

    @property
    def _empty_milli(self) -> int:
        return WHOLE - sum(each.gpu_milli for each in self.device.bookings)


def lay_out(device: Device, holders: dict[str, Holder], *, is_closed: bool) -> Tile:
    """A slice is drawn in its own place. Fractions have none, so they are drawn side by side."""
    pieces, left = [], 0.0
    for booking in device.bookings:
        width = 100 * booking.gpu_milli / WHOLE
        if booking.mig_start is not None and booking.mig_size:
            left = booking.mig_start * width / booking.mig_size
        pieces.append(Piece(booking, holders[booking.tenant], left, width))
        left += width
    return Tile(device, pieces, is_closed)
