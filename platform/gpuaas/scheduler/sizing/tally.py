"""Sums up the samples of one run, in a fixed size."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

WARM_UP_MS = 30_000  # shorter lets loading and compiling into the means; longer leaves short runs unmeasured


class Sample(NamedTuple):
    at_ms: int
    throughput: float | None = None
    unit: str = ""
    utilization_percent: float | None = None
    bandwidth_percent: float | None = None
    memory_mib: float | None = None  # of its fullest GPU
    in_company: bool = False  # another fraction was on its card


@dataclass
class Mean:
    total: float = 0
    count: int = 0

    def add(self, value: float | None) -> None:
        if value is not None:
            self.total, self.count = self.total + value, self.count + 1

    @property
    def value(self) -> float | None:
        return self.total / self.count if self.count else None


@dataclass
class Tally:
    began_ms: int  # the run's start, and then its first report of throughput
    until_ms: int = 0
    unit: str = ""  # the first that it reported. Throughput in any other is left out
    warm: bool = False
    peak_memory_mib: float | None = None
    utilization: Mean = field(default_factory=Mean)
    bandwidth: Mean = field(default_factory=Mean)
    throughput: Mean = field(default_factory=Mean)
    throughput_alone: Mean = field(default_factory=Mean)

    def add(self, samples: Iterable[Sample]) -> None:
        """Oldest first. Adding the same ones again changes nothing."""
        since_ms = max(self.until_ms + 1, self.began_ms)
        for sample in samples:
            if sample.at_ms >= since_ms:
                self._add(sample)

    def _add(self, sample: Sample) -> None:
        self.until_ms = sample.at_ms
        if sample.memory_mib is not None:
            self.peak_memory_mib = max(self.peak_memory_mib or 0, sample.memory_mib)
        if sample.unit and not self.unit:  # all before this was preparation, however long it took
            self.unit, self.began_ms = sample.unit, sample.at_ms
            self.utilization, self.bandwidth = Mean(), Mean()
        if sample.at_ms < self.began_ms + WARM_UP_MS:
            return
        self.warm = True
        self.utilization.add(sample.utilization_percent)
        self.bandwidth.add(sample.bandwidth_percent)
        if sample.unit == self.unit:
            self.throughput.add(sample.throughput)
            self.throughput_alone.add(None if sample.in_company else sample.throughput)
