"""What a booking takes of its tenant's quota, and what it costs."""

from typing import NamedTuple

from gpuaas.scheduler.model import Part


class Footprint(NamedTuple):
    own_milli: int
    micros_per_hour: int
    # Of a card that it keeps closed: what neither it nor those beside it fill.
    unfilled_milli: int = 0
    unfilled_micros_per_hour: int = 0

    @property
    def total_milli(self) -> int:
        return self.own_milli + self.unfilled_milli

    @property
    def total_micros_per_hour(self) -> int:
        return self.micros_per_hour + self.unfilled_micros_per_hour


def footprint(part: Part, units: int = 1, price_micros_per_hour: int = 0, *, beside_milli: int = 0) -> Footprint:
    """The oldest fraction on a closed card answers for its unfilled part, at its own rate for each thousandth.

    `beside_milli` is what the others on that card fill. With none, this is the most that the booking can come to.
    """
    unfilled_milli = part.unfilled_milli(beside_milli)
    unfilled_micros = price_micros_per_hour * unfilled_milli // part.milli
    return Footprint(part.milli * units, price_micros_per_hour * units, unfilled_milli, unfilled_micros)
