"""Counts what is open into each rank, so that one in use is not taken for idle."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager


class Visits:
    def __init__(self) -> None:
        self.open: Counter[str] = Counter()
        self._seen: Counter[str] = Counter()

    @contextmanager
    def to(self, rank_id: str) -> Iterator[None]:
        self.open[rank_id] += 1
        self._seen[rank_id] += 1
        try:
            yield
        finally:
            self.open -= Counter([rank_id])

    def take(self) -> Counter[str]:
        """Those that were open at any time since the last call."""
        seen, self._seen = self._seen, self.open.copy()
        return seen
