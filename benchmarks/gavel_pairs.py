"""Drives the crowding detector with a simulated run for each pair of models that Gavel measured on one GPU."""

import random
from typing import NamedTuple

from gpuaas.scheduler.sizing.crowding import WINDOW_MS, is_crowded
from gpuaas.scheduler.sizing.tally import Sample, Tally

ALONE_MS, TOGETHER_MS = 600_000, 1_800_000
_SAMPLE_MS, _CHECK_MS = 5000, 15_000
_SAMPLE_NOISE = 0.2


class Watched(NamedTuple):
    kept: float  # of its speed alone
    marked_after_s: float | None
    changes: int


def watch(kept: float, rng: random.Random) -> Watched:
    """It runs alone, which teaches its profile, and then in company. It stays there, so that any flapping shows."""

    def sample(at_ms: int) -> Sample:
        together = at_ms > ALONE_MS
        speed = (kept if together else 1) * rng.lognormvariate(0, _SAMPLE_NOISE)
        return Sample(at_ms, speed, "steps/s", in_company=together)

    samples = [sample(at_ms) for at_ms in range(0, ALONE_MS + TOGETHER_MS, _SAMPLE_MS)]
    tally = Tally(0)
    tally.add(samples)
    usual = tally.throughput_alone.value
    assert usual is not None
    changed_ms: list[int] = []
    for now_ms in range(ALONE_MS, ALONE_MS + TOGETHER_MS, _CHECK_MS):
        recent = samples[(now_ms - WINDOW_MS) // _SAMPLE_MS : now_ms // _SAMPLE_MS + 1]
        was = len(changed_ms) % 2 == 1
        if is_crowded(recent, usual, now_ms=now_ms, began_ms=0, moves=0, was=was) != was:
            changed_ms.append(now_ms)
    return Watched(kept, (changed_ms[0] - ALONE_MS) / 1000 if changed_ms else None, len(changed_ms))
