"""What a dataset hands to a writer."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import islice
from typing import Any

from billing.rating import MS_PER_HOUR
from gpuaas.common.money import as_decimal, minor_unit_micros

# A value is None, bool, int, Decimal, str, date, a datetime in UTC, or a dict of labels.
Row = Mapping[str, Any]

PAGE = 2000  # rows in a query and in a chunk: more saves round trips, fewer saves memory
_NANO = 10**9


@dataclass(frozen=True)
class Table:
    columns: Sequence[str]
    rows: Iterable[Row]  # a row may lack columns, and may have more
    for_spreadsheets: bool = True  # False where a standard says that programs read it

    def pages(self) -> Iterator[list[Row]]:
        rows = iter(self.rows)
        while page := list(islice(rows, PAGE)):
            yield page


def hours(ms: int) -> Decimal:
    """Nine decimals tell every millisecond from the next."""
    return Decimal((2 * ms * _NANO + MS_PER_HOUR) // (2 * MS_PER_HOUR)).scaleb(-9)


def payable(micros: int) -> Decimal:
    """Whole minor units, with as many decimals as the currency has."""
    return as_decimal(micros).quantize(as_decimal(minor_unit_micros()).normalize())


labels_as_text = json.JSONEncoder(ensure_ascii=False).encode
