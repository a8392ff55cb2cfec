"""Usage as CSV, a page at a time."""

import csv
import io
import json
from collections.abc import Iterable, Iterator

from django.conf import settings
from django.db.models import QuerySet

from billing.models import UsageRecord
from billing.queries import usage as queries
from gpuaas.common import paging
from gpuaas.common.money import as_decimal
from gpuaas.protocol import billing as wire

_PAGE = 2000
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def usage_csv(records: QuerySet[UsageRecord]) -> Iterator[bytes]:
    # Without the byte order mark, Excel reads UTF-8 as the local code page.
    yield _lines([[*wire.UsageRecord.model_fields, "cost", "currency"]]).encode("utf-8-sig")
    cursor = None
    while True:
        found, cursor = paging.page(records.order_by("pk"), cursor, _PAGE)
        yield _lines(map(_row, queries.describe_usage(found))).encode()
        if cursor is None:
            return


def _row(record: wire.UsageRecord) -> list[object]:
    cells = [_cell(value) for value in record.model_dump(mode="json").values()]
    return [*cells, f"{as_decimal(record.cost_micros):f}", settings.CURRENCY]


def _cell(value: object) -> object:
    if isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, str) and value.startswith(_FORMULA_STARTS):
        return f"'{value}"  # or a spreadsheet would run it
    return value


def _lines(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()
