"""A row for each usage record, whole. One that is open counts up to the moment at which its row is read."""

from collections.abc import Iterator, Sequence

from django.conf import settings
from django.db.models import QuerySet

from billing.exports import selection
from billing.exports.table import Row, Table
from billing.models import UsageRecord
from billing.queries.usage import begun, tallies, usage_fields
from gpuaas.common.money import as_decimal
from gpuaas.protocol import billing as wire
from gpuaas.protocol.exports import Export
from tenants.models import Tenant

_LAST = ("unit", "gpus")  # so that no column moves under a reader that counts them
_FIRST = [each for each in wire.UsageRecord.model_fields if each not in _LAST]
_COLUMNS = (*_FIRST, "cost", "currency", "tenant", *_LAST)


def table(wanted: Export, tenants: Sequence[Tenant]) -> Table:
    ran = selection.during(wanted, "started_at", "ended_at")
    return table_of(begun().filter(ran, **selection.of_use(wanted)), tenants)


def table_of(records: QuerySet[UsageRecord], tenants: Sequence[Tenant]) -> Table:
    return Table(_COLUMNS, (row for tenant in tenants for row in _rows(records.filter(tenant=tenant), tenant)))


def _rows(records: QuerySet[UsageRecord], tenant: Tenant) -> Iterator[Row]:
    for page in selection.pages(records):
        for record, tally in tallies(page):
            yield {
                **usage_fields(record, tally),
                "cost": as_decimal(tally.micros),
                "currency": settings.CURRENCY,
                "tenant": tenant.slug,
            }
