"""A rank's newest output, in files named by the position of their first byte."""

import os
from contextlib import suppress
from pathlib import Path

SEGMENT_BYTES = 1 << 20
KEPT_SEGMENTS = 5  # more keeps more of what is printed during an outage, and delays the `Exited` that follows a flood


class Spool:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._fd: int | None = None
        self._room_bytes = 0
        self._end: int | None = None

    def append(self, data: bytes) -> None:
        """On a full disk the data is lost and leaves a gap, but the rank runs on."""
        if self._end is None:
            self._end = self._stored_end()
        try:
            if self._fd is None or self._room_bytes <= 0:
                self._fd = self._begin_segment(self._end)
            whole = os.write(self._fd, data) == len(data)
        except OSError:
            whole = False
        self._room_bytes = self._room_bytes - len(data) if whole else 0
        self._end += len(data)

    def read(self, position: int, limit_bytes: int) -> tuple[int, bytes]:
        """The first bytes still kept at or after `position`, and where they begin."""
        starts = self._starts()
        for start in [start for start in starts if start <= position][-1:] + [s for s in starts if s > position]:
            with suppress(FileNotFoundError), (self._path / str(start)).open("rb") as segment:
                segment.seek(max(0, position - start))
                if data := segment.read(limit_bytes):
                    return max(position, start), data
        return position, b""

    def _starts(self) -> list[int]:
        try:
            return sorted(int(segment.name) for segment in self._path.iterdir())
        except FileNotFoundError:
            return []

    def _stored_end(self) -> int:
        starts = self._starts()
        return starts[-1] + (self._path / str(starts[-1])).stat().st_size if starts else 0

    def _begin_segment(self, start: int) -> int:
        if self._fd is not None:
            os.close(self._fd)
            self._fd = None
        self._path.mkdir(exist_ok=True)
        for old in self._starts()[: 1 - KEPT_SEGMENTS]:
            (self._path / str(old)).unlink()
        self._room_bytes = SEGMENT_BYTES
        return os.open(self._path / str(start), os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
