"""Workloads' output, in the file store. It is cut into segments, of which the oldest make way for new ones.

A position names a byte within a run. An offset counts it over all the rank's runs, dropped segments included.
"""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from django.conf import settings

SEGMENT_BYTES = 1 << 20
MOST_SEGMENTS = 32  # per rank, over all runs


class Position(NamedTuple):
    run: int = 0
    offset: int = 0


def write(workload_id: str, rank_index: int, at: Position, data: bytes) -> None:
    """Writing the same bytes again changes nothing."""
    folder = _folder(workload_id, rank_index)
    folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    if not (marker := folder / f"{at.run}.start").exists():
        unfinished = marker.with_suffix(".new")
        unfinished.write_text(str(offset_of(workload_id, Position(at.run), rank_index)))
        unfinished.replace(marker)
    offset = at.offset
    while data:
        inside = offset % SEGMENT_BYTES
        part, data = data[: SEGMENT_BYTES - inside], data[SEGMENT_BYTES - inside :]
        descriptor = os.open(folder / f"{at.run}-{offset - inside}", os.O_WRONLY | os.O_CREAT, 0o600)
        try:
            os.pwrite(descriptor, part, inside)
        finally:
            os.close(descriptor)
        offset += len(part)
        if inside == 0:
            for _, path in _segments(folder)[:-MOST_SEGMENTS]:
                path.unlink(missing_ok=True)


def read(workload_id: str, after: Position, rank_index: int = 0) -> Iterator[tuple[bytes, Position]]:
    """What there is from `after` on, a segment at a time, each with the position to go on from."""
    for start, path in _segments(_folder(workload_id, rank_index)):
        if start.run < after.run:
            continue
        skip = max(0, after.offset - start.offset) if start.run == after.run else 0
        if skip < _size(path):
            try:
                with path.open("rb") as file:
                    file.seek(skip)
                    data = file.read()
            except FileNotFoundError:
                continue
            yield data, Position(start.run, start.offset + skip + len(data))


def tail(workload_id: str, size_bytes: int, rank_index: int = 0) -> Position:
    """The position that has this many bytes after it."""
    for start, path in reversed(_segments(_folder(workload_id, rank_index))):
        size = _size(path)
        if size >= size_bytes:
            return Position(start.run, start.offset + size - size_bytes)
        size_bytes -= size
    return Position()


def offset_of(workload_id: str, position: Position, rank_index: int = 0) -> int:
    spans = _spans(_folder(workload_id, rank_index))
    if position.run in spans:
        return spans[position.run].start + position.offset
    return max((span.stop for run, span in spans.items() if run < position.run), default=0) + position.offset


def position_at(workload_id: str, offset: int, rank_index: int = 0) -> Position:
    """Of the first byte at or after `offset` that is still kept. The end, if there is none."""
    folder = _folder(workload_id, rank_index)
    spans, end = _spans(folder), Position()
    for start, path in _segments(folder):
        end = Position(start.run, start.offset + _size(path))
        if start.run in spans and offset < spans[start.run].start + end.offset:
            return Position(start.run, max(start.offset, offset - spans[start.run].start))
    return end


def delete(workload_id: str) -> None:
    shutil.rmtree(_folder(workload_id, 0).parent, ignore_errors=True)


def _spans(folder: Path) -> dict[int, range]:
    """The offsets of each run that still has a segment."""
    sizes = {start.run: start.offset + _size(path) for start, path in _segments(folder)}
    spans, end = {}, 0
    for run, size in sizes.items():
        marker = folder / f"{run}.start"
        start = int(marker.read_text()) if marker.exists() else end
        spans[run] = range(start, end := start + size)
    return spans


def _folder(workload_id: str, rank_index: int) -> Path:
    return settings.FILES_DIR / "logs" / workload_id / str(rank_index)


def _segments(folder: Path) -> list[tuple[Position, Path]]:
    return sorted((Position(*map(int, path.name.split("-"))), path) for path in folder.glob("*-*"))


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:  # dropped since it was listed
        return 0
