"""Writes out the logs of a workload's ranks."""

import codecs
import re
import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from queue import Queue
from typing import Self

from gpuaas.cli.output import say
from gpuaas.client import Client, Output, Workload
from gpuaas.client.workloads import AT_REST

_LONGEST_LINE = 1 << 16
# Colours, and the moves that progress bars make. Other sequences can set the clipboard or type into the shell.
_HARMLESS_OR_CONTROL = re.compile(r"(\x1b\[[0-9;:]{0,64}[mKA])|[\x00-\x07\x0b\x0c\x0e-\x1f\x7f-\x9f]")
_UNFINISHED = re.compile(r"\x1b(\[[0-9;:]{0,64})?\Z")


class Screen:
    """Makes a stream of bytes safe for a terminal, wherever it is cut."""

    def __init__(self) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._held = ""

    def __call__(self, data: bytes) -> bytes:
        text = self._held + self._decoder.decode(data)
        cut = found.start() if (found := _UNFINISHED.search(text)) else len(text)
        self._held = text[cut:]
        return _HARMLESS_OR_CONTROL.sub(lambda match: match[1] or ascii(match[0])[1:-1], text[:cut]).encode()


class Transcript:
    """A pipe gets one rank's very bytes. Several ranks are written by whole lines, each after its rank's number."""

    def __init__(self, *, prefixed: bool, to_stderr: bool = False) -> None:
        self._file = (sys.stderr if to_stderr else sys.stdout).buffer
        self._screen = Screen() if self._file.isatty() else None
        self._prefixed = prefixed
        self._unfinished: dict[int, bytes] = defaultdict(bytes)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for rank, rest in sorted(self._unfinished.items()):
            if rest:
                self._write(b"[%d] %b\n" % (rank, rest))
        if self._screen:
            self._write(b"\x1b[0m")

    def add(self, output: Output) -> None:
        if output.dropped_bytes:
            say(f"{output.dropped_bytes:,} bytes of rank {output.rank}'s log are no longer kept.", colour="yellow")
        if not self._prefixed:
            return self._write(output.data)
        lines = (self._unfinished.pop(output.rank, b"") + output.data).splitlines(keepends=True)
        if not lines[-1].endswith(b"\n"):  # after a last \r, the \n may be yet to come
            if len(lines[-1]) < _LONGEST_LINE:
                self._unfinished[output.rank] = lines.pop()
            else:
                lines[-1] += b"\n"
        return self._write(b"".join(b"[%d] %b" % (output.rank, line) for line in lines))

    def _write(self, data: bytes) -> None:
        self._file.write(self._screen(data) if self._screen else data)
        self._file.flush()


def follow_ranks(
    cloud: Client,
    workload: Workload,
    ranks: Sequence[int],
    on_output: Callable[[Output], None],
    on_reading: Callable[[Workload], None],
    *,
    tail_bytes: int | None = None,
) -> None:
    """Until it is at rest and every log has been read. Its last reading is left to the caller, to come after those."""
    logs = [cloud.workloads.logs(workload.id, follow=True, rank=rank, tail_bytes=tail_bytes) for rank in ranks]
    for item in _merged([cloud.workloads.watch(workload.id), *logs]):
        if isinstance(item, Output):
            on_output(item)
        elif isinstance(item, Workload) and item.state not in AT_REST:
            on_reading(item)


def _merged(sources: Sequence[Iterable[object]]) -> Iterator[object]:
    arrived: Queue[object] = Queue(maxsize=64)

    def pump(source: Iterable[object]) -> None:
        try:
            for item in source:
                arrived.put(item)
        except Exception as error:
            arrived.put(error)
        arrived.put(None)

    for source in sources:
        threading.Thread(target=pump, args=[source], daemon=True).start()
    for _ in sources:
        while (item := arrived.get()) is not None:
            if isinstance(item, Exception):
                raise item
            yield item
