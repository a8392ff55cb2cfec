"""Stacks each month's revenue into a bar. The server draws it, so that a refresh keeps it current."""

from dataclasses import dataclass
from itertools import accumulate

from gpuaas.protocol.reports import MonthRevenue

_STEPS = 4
_LOWEST_STEP_MICROS = 1_000_000  # so that every mark is a whole unit of the currency


@dataclass(frozen=True)
class Part:
    kind: str
    base_percent: float
    height_percent: float


@dataclass(frozen=True)
class Chart:
    marks_micros: list[int]  # from the top down
    bars: list[tuple[MonthRevenue, list[Part]]]


def revenue_chart(revenue: list[MonthRevenue]) -> Chart:
    """A bar is as high as its month's gross use, so credit notes beyond that are left to the table."""
    step = _round_up(max(_LOWEST_STEP_MICROS, -(-max(each.gross_micros for each in revenue) // _STEPS)))
    marks = [step * number for number in range(_STEPS, -1, -1)]
    return Chart(marks, [(each, _parts(each, marks[0])) for each in revenue])


def _round_up(micros: int) -> int:
    power: int = 10 ** (len(str(micros)) - 1)
    return next(power * each for each in (1, 2, 3, 4, 5, 6, 8, 10) if power * each >= micros)


def _parts(month: MonthRevenue, top_micros: int) -> list[Part]:
    net = max(0, month.net_micros)
    heights = {"net": net, "credit": month.credit_used_micros}
    heights["notes"] = month.gross_micros - sum(heights.values())
    percents = {kind: round(100 * micros / top_micros, 2) for kind, micros in heights.items() if micros > 0}
    bases = accumulate(percents.values(), initial=0.0)
    return [Part(kind, round(base, 2), height) for (kind, height), base in zip(percents.items(), bases, strict=False)]
