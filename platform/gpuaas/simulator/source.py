"""A scenario together with what a reader of its results should know about it."""

from collections.abc import Sequence
from dataclasses import dataclass

from gpuaas.simulator.scenario import Scenario


@dataclass(frozen=True)
class Source:
    label: str
    scenario: Scenario
    notes: Sequence[str] = ()  # what was left out, inferred or changed
    weights_follow: bool = True  # whether a new guarantee brings a new weight
