"""Spreads each day's commitment fees over the use that they covered, as FOCUS's EffectiveCost wants."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date

from django.db.models import QuerySet

from billing.exports.table import Row
from billing.models import Commitment


@dataclass(frozen=True)
class Share:
    commitment_id: str
    gpu_ms: int
    micros: int


@dataclass
class _Fee:
    """What is left of one charge of a commitment."""

    charge: Row
    gpu_ms: int
    micros: int

    def take(self, gpu_ms: int) -> Share:
        micros = self.micros * gpu_ms // self.gpu_ms
        self.gpu_ms, self.micros = self.gpu_ms - gpu_ms, self.micros - micros
        return Share(self.charge["reference"], gpu_ms, micros)


class Fees:
    """Of one tenant. The shares and what stays unused always sum to the fees."""

    def __init__(self, commitments: QuerySet[Commitment], charges: Iterable[Row]) -> None:
        self._commitments = commitments
        self._left: dict[tuple[str, date, str], list[_Fee]] = defaultdict(list)
        for each in charges:
            self._left[_occasion(each)].append(_Fee(each, each["units"] * each["elapsed_ms"], each["micros"]))

    def cover(self, charge: Row) -> Iterator[tuple[int, Share]]:
        """Splits the charge's `covered_ms` among the fees, and gives each part with its share."""

        def in_gpu_ms(unit_ms: int) -> int:
            return int(unit_ms * charge["gpu_milli"] // (1000 * charge["units"]))

        unit_ms, gpu_ms = charge["covered_ms"], in_gpu_ms(charge["covered_ms"])
        for fee in self._left.get(_occasion(charge), ()):
            if (taken := min(gpu_ms, fee.gpu_ms)) > 0:
                part = unit_ms * taken // gpu_ms
                unit_ms, gpu_ms = unit_ms - part, gpu_ms - taken
                yield part, fee.take(taken)
        if unit_ms:  # its fee is on an earlier invoice, which counted it as unused, or has accrued since it was read
            yield unit_ms, Share(self._in_force(charge), gpu_ms, 0)

    def unused(self) -> Iterator[tuple[Row, Share]]:
        for fees in self._left.values():
            for fee in fees:
                if fee.gpu_ms or fee.micros:
                    yield fee.charge, Share(fee.charge["reference"], fee.gpu_ms, fee.micros)

    def _in_force(self, charge: Row) -> str:
        alike = self._commitments.filter(gpu_type=charge["gpu_type"]).order_by("pk")
        return min(alike, key=lambda each: not each.starts_at.date() <= charge["day"] <= each.ends_at.date()).pk


def _occasion(charge: Row) -> tuple[str, date, str]:
    return charge["gpu_type"], charge["day"], charge["invoice_month"]
