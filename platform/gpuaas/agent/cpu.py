"""How busy each rank keeps the processors."""

import asyncio
import time
from collections.abc import Callable, Mapping

from gpuaas.agent.shim.folder import RankFolder
from gpuaas.agent.waiting import in_thread

SHORTEST_SPAN_S = 1  # the kernel counts a process's time in hundredths of a second


class CpuMeter:
    """Samples in the background, so that a slow engine never holds up a heartbeat."""

    def __init__(self, read_cpu_s: Callable[[Mapping[str, RankFolder]], dict[str, float]]) -> None:
        self._read_cpu_s = read_cpu_s
        self._sampling: asyncio.Future[None] | None = None
        self._sampled_at_s = 0.0
        self._totals_s: dict[str, float] = {}
        self._milli: dict[str, float] = {}

    def latest(self, ranks: Mapping[str, RankFolder]) -> dict[str, float | None]:
        """Between the last two samples. Each call begins the next one."""
        if self._sampling and not self._sampling.done():
            stuck = time.monotonic() - self._sampled_at_s > SHORTEST_SPAN_S
            return {rank_id: None if stuck else self._milli.get(rank_id) for rank_id in ranks}
        latest = {rank_id: self._milli.get(rank_id) for rank_id in ranks}
        if ranks and time.monotonic() - self._sampled_at_s >= SHORTEST_SPAN_S:
            self._sampling = in_thread(self._sample, ranks)
        return latest

    def _sample(self, ranks: Mapping[str, RankFolder]) -> None:
        began_s = time.monotonic()
        span_s, self._sampled_at_s = began_s - self._sampled_at_s, began_s
        before, self._totals_s = self._totals_s, self._read_cpu_s(ranks)
        spent_s = {rank_id: total - before[rank_id] for rank_id, total in self._totals_s.items() if rank_id in before}
        # A total falls when a process takes its count with it, and then what the others used is unknown.
        self._milli = {rank_id: 1000 * seconds / span_s for rank_id, seconds in spent_s.items() if seconds >= 0}
