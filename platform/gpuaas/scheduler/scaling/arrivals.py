"""The arrivals of one kind of work, as the GPUs that new work held: lately, and at each time of the last two weeks.

Work is **new** for a boot's time from its arrival, or until it ends. It is all that a node ordered now cannot know of.
"""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gpuaas.scheduler.distribution import Vector
from gpuaas.scheduler.model import Request, Shape
from gpuaas.scheduler.policy import DAY_S, HOUR_S
from gpuaas.scheduler.snapshot import Snapshot

TICK_S = 60
_RECENT_TICKS = 4 * HOUR_S // TICK_S
_SLOT_S = 900
_DAY_SLOTS = DAY_S // _SLOT_S
# How fast the recent past is forgotten, and how much each speed counts. Faster follows a burst sooner, and chases noise.
_FADING = ((600, 0.5), (3600, 0.5))
_WEIGHTS: Vector = np.array(
    [
        sum(part * -math.expm1(-TICK_S / s) * math.exp(-n * TICK_S / s) for s, part in _FADING)
        for n in range(_RECENT_TICKS)
    ]
)
# The chance that is given to a daily or weekly pattern's coming again. Higher warms for it at a lower eagerness.
_PATTERN_CHANCE = 0.4
# Fewer separate arrivals than this say nothing of the next.
_LEAST_ARRIVALS = 3
_MOST_WATCHED, _MOST_SHAPES, _SHAPE_MEMORY = 200, 6, 0.9


@dataclass
class Arrivals:
    lead_s: float = 300  # a boot's time
    recent: dict[int, int] = field(default_factory=dict)  # new work's GPUs, by tick
    peaks: dict[int, int] = field(default_factory=dict)  # the most of them, by slot, once its ticks are forgotten
    latest: list[int] = field(default_factory=list)  # the last few ticks in which something arrived
    # By request, while it may yet end as new work: its arrival, its GPUs, and its start once it was seen to run.
    watched: dict[str, list[Any]] = field(default_factory=dict)
    shapes: dict[Shape, float] = field(default_factory=dict)  # of one node's part, weighted by recent GPUs
    _chances: tuple[int, Vector] | None = field(default=None, compare=False)

    @classmethod
    def load(cls, stored: dict[str, Any]) -> "Arrivals":
        recent, peaks = (dict(zip(*stored[part], strict=True)) for part in ("recent", "peaks"))
        shapes = {Shape(*shape): float(weight) for shape, weight in stored["shapes"]}
        watched = {name: [at, gpus, started_at] for name, at, gpus, started_at in stored["watched"]}
        return cls(float(stored["lead_s"]), recent, peaks, list(stored["latest"]), watched, shapes)

    def dump(self) -> dict[str, Any]:
        return {
            "lead_s": self.lead_s,
            "recent": [list(self.recent), list(self.recent.values())],
            "peaks": [list(self.peaks), list(self.peaks.values())],
            "latest": list(self.latest),
            "watched": [[name, *seen] for name, seen in self.watched.items()],
            "shapes": [[list(shape), weight] for shape, weight in self.shapes.items()],
        }

    @property
    def usual_shape(self) -> Shape:
        return max(self.shapes, key=lambda shape: (self.shapes[shape], shape))

    def note(self, request: Request, at: float) -> None:
        self._add(at, at + self.lead_s, request.gpus)
        self.watched[request.id] = [at, request.gpus, None]
        if len(self.watched) > _MOST_WATCHED:
            del self.watched[next(iter(self.watched))]
        shapes = {shape: weight * _SHAPE_MEMORY for shape, weight in self.shapes.items()}
        shape = request.shape._replace(nodes=1)
        shapes[shape] = shapes.get(shape, 0) + request.gpus
        self.shapes = dict(sorted(shapes.items(), key=lambda each: -each[1])[:_MOST_SHAPES])
        self.latest = sorted({*self.latest, int(at // TICK_S)})[-_LEAST_ARRIVALS:]
        self._forget(self.latest[-1])

    def note_end(self, request_id: str, ran_s: float) -> None:
        if seen := self.watched.pop(request_id, None):
            self._add(seen[0] + ran_s, seen[0] + self.lead_s, -seen[1])

    def watch(self, snapshot: Snapshot, now: float) -> None:
        """Finds the work that has ended while it was new."""
        for name, seen in list(self.watched.items()):
            if seen[2] is None and (run := snapshot.running.get(name)):
                seen[2] = run.started_at
            if now - (seen[0] if seen[2] is None else seen[2]) >= self.lead_s:
                del self.watched[name]
            elif seen[2] is not None and name not in snapshot.running and name not in snapshot.waiting:
                self.note_end(name, now - seen[2])

    def is_flowing(self, now: float) -> bool:
        return len(self.latest) == _LEAST_ARRIVALS and self.latest[0] > now // TICK_S - _RECENT_TICKS

    def is_forgotten(self, now: float) -> bool:
        return now - self.latest[-1] * TICK_S > 15 * DAY_S

    def chances(self, now: float) -> Vector:
        """That new work will hold 0, 1, 2... GPUs a boot's time from now."""
        tick = int(now // TICK_S)
        if self._chances is None or self._chances[0] != tick:
            self._forget(tick)
            self._chances = tick, self._chances_at(tick)
        return self._chances[1]

    def next_pattern_at(self, now: float) -> float | None:
        """When to look again if nothing is expected now."""
        if not (self.peaks or self.recent) or now - self.latest[-1] * TICK_S > 7 * DAY_S:
            return None
        return now - (now + self.lead_s) % _SLOT_S + _SLOT_S

    def _chances_at(self, tick: int) -> Vector:
        now = tick * TICK_S
        pattern = max(self._pattern_gpus(int(at // _SLOT_S)) for at in (now, now + self.lead_s + TICK_S - 1))
        ages = tick - np.fromiter(self.recent, int)
        gpus = np.fromiter(self.recent.values(), int)
        counted = (ages >= 0) & (ages < _RECENT_TICKS) & self.is_flowing(now)
        exactly = np.bincount(gpus[counted], _WEIGHTS[ages[counted]], pattern + 1).astype(float)
        at_least = exactly[::-1].cumsum()[::-1]
        at_least[: pattern + 1] = np.maximum(at_least[: pattern + 1], _PATTERN_CHANCE)
        at_least[0] = 1
        return -np.diff(at_least, append=0)

    def _pattern_gpus(self, slot: int) -> int:
        """What came at this time on each of the last three days, or on this day of both of the last two weeks."""
        return max(
            min(self.peaks.get(slot - days * _DAY_SLOTS, 0) for days in pattern) for pattern in ((1, 2, 3), (7, 14))
        )

    def _add(self, since: float, until: float, gpus: int) -> None:
        self._chances = None
        for tick in range(math.ceil(since / TICK_S), math.ceil(until / TICK_S)):
            self.recent[tick] = max(0, self.recent.get(tick, 0) + gpus)

    def _forget(self, tick: int) -> None:
        if not self.recent or min(self.recent) > tick - _RECENT_TICKS:
            return
        for old in [each for each in self.recent if each <= tick - _RECENT_TICKS]:
            slot = old * TICK_S // _SLOT_S
            if gpus := self.recent.pop(old):
                self.peaks[slot] = max(gpus, self.peaks.get(slot, 0))
        first_slot = tick * TICK_S // _SLOT_S - 14 * _DAY_SLOTS
        if self.peaks and min(self.peaks) < first_slot:
            self.peaks = {slot: gpus for slot, gpus in self.peaks.items() if slot >= first_slot}
