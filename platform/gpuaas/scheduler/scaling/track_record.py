"""How one listing has behaved: how long it boots, when it was sold out, and how often its nodes are taken back."""

import math
from dataclasses import dataclass

from gpuaas.scheduler.policy import HOUR_S

# Counts fade by e in this time. Shorter follows a zone's moods, and forgets sooner that it was bad.
_FADING_S = 12 * HOUR_S
# What is believed of an unknown spot listing, and how many node-hours of evidence that belief is worth.
_PRIOR_PER_HOUR, _PRIOR_HOURS = 0.1, 4
# After a refusal. Shorter finds returning capacity sooner, and asks the cloud more often.
_REST_S = 120
# A gang that is refused half way has paid for nodes that it cannot use, so its rest doubles with each refusal.
_LONGEST_GANG_REST_S = 4 * HOUR_S
_BOOT_MEMORY = 0.7


@dataclass
class TrackRecord:
    boot_s: float | None = None
    refused_at: float | None = None
    # The counts are as of `at`, since when `nodes` have been held.
    at: float = 0
    nodes: int = 0
    node_hours: float = 0
    interruptions: float = 0
    refusals: float = 0
    # The GPUs, CPU, memory and disk that its nodes turned out to have, if less than listed, and when last seen.
    sizes: list[int] | None = None
    sizes_at: float = 0

    def note_boot(self, boot_s: float) -> None:
        self.boot_s = boot_s if self.boot_s is None else _BOOT_MEMORY * self.boot_s + (1 - _BOOT_MEMORY) * boot_s

    def note_refusal(self, at: float) -> None:
        self._advance(at)
        if self.refused_at is None or at - self.refused_at >= _REST_S:  # a whole round of orders counts once
            self.refusals += 1
        self.refused_at = max(at, self.refused_at or at)

    def note_interruption(self, at: float) -> None:
        """A zone that takes nodes back has none to give."""
        self.note_refusal(at)
        self.interruptions += 1

    def hold(self, nodes: int, now: float) -> None:
        if nodes != self.nodes:
            self._advance(now)
            self.nodes = nodes

    def rests_until(self, *, for_gang: bool = False) -> float:
        if self.refused_at is None:
            return -math.inf
        rest_s = min(_REST_S * 2 ** min(self.refusals, 16), _LONGEST_GANG_REST_S) if for_gang else _REST_S
        return self.refused_at + rest_s

    def interruptions_per_hour(self, now: float) -> float:
        """Of one node."""
        kept, node_hours = self._as_of(now)
        return (self.interruptions * kept + _PRIOR_PER_HOUR * _PRIOR_HOURS) / (node_hours + _PRIOR_HOURS)

    def _as_of(self, now: float) -> tuple[float, float]:
        kept = math.exp(-max(0, now - self.at) / _FADING_S)
        return kept, self.node_hours * kept + self.nodes * (1 - kept) * _FADING_S / HOUR_S

    def _advance(self, now: float) -> None:
        kept, self.node_hours = self._as_of(now)
        self.interruptions *= kept
        self.refusals *= kept
        self.at = max(now, self.at)
