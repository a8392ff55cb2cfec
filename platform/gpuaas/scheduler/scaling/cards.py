"""The cards that fractions would fill on nodes that are yet to come, if each took the first that has room."""

from collections import defaultdict
from collections.abc import Iterable

from gpuaas.scheduler.model import WHOLE, Part


class Cards:
    """Of one GPU type."""

    def __init__(self, fractions: Iterable[Part] = ()) -> None:
        self._filled_milli: dict[str, list[int]] = defaultdict(list)  # by circle
        for part in fractions:
            self.seat(part)

    def __len__(self) -> int:
        return sum(map(len, self._filled_milli.values()))

    def has_room(self, part: Part) -> bool:
        return self._first_with_room(part) is not None

    def seat(self, part: Part) -> None:
        if (card := self._first_with_room(part)) is None:
            self._filled_milli[part.circle].append(part.milli)
        else:
            self._filled_milli[part.circle][card] += part.milli

    def _first_with_room(self, part: Part) -> int | None:
        filled = enumerate(self._filled_milli[part.circle])
        return next((card for card, milli in filled if milli + part.milli <= WHOLE), None)
