"""Finds lines such as `gpuaas: 1234.5 tokens/s` in a rank's output."""

import re

from gpuaas.protocol.node import Throughput

LAPSE_MS = 30_000
_LONGEST_LINE_BYTES = 256
_LINE = re.compile(
    rb"[\r\n]gpuaas:[ \t]*(\d{1,19}(?:\.\d+)?(?:[eE][-+]?\d+)?)[ \t]+([A-Za-z][A-Za-z0-9_/.-]{0,23})[ \t]*(?=[\r\n])"
)


class ThroughputReader:
    def __init__(self, rank_id: str) -> None:
        self._rank_id = rank_id
        self._unfinished_line = b"\n"
        self._latest: Throughput | None = None
        self._seen_at_ms = 0

    def feed(self, data: bytes, now_ms: int) -> None:
        text = self._unfinished_line + data
        for number, unit in reversed(_LINE.findall(text)):
            if float(number) <= 1e18:
                self._latest = Throughput(rank_id=self._rank_id, value=float(number), unit=unit.decode())
                self._seen_at_ms = now_ms
                break
        self._unfinished_line = text[max(text.rfind(b"\n"), text.rfind(b"\r"), 0) :][-_LONGEST_LINE_BYTES:]

    def latest(self, now_ms: int) -> Throughput | None:
        return self._latest if now_ms - self._seen_at_ms < LAPSE_MS else None
