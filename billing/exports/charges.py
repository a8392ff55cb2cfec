"""A row for each usage record and UTC day: what invoices and the ledger sum, and then the use not yet posted."""

from collections.abc import Iterator, Sequence
from typing import Any

from django.conf import settings
from django.db.models import Q

from billing import months
from billing.exports import selection
from billing.exports import table as tables
from billing.exports.table import Row, Table, hours
from billing.models import HOLDING_GPUS, Charge, Document, DocumentKind
from billing.queries.parties import customer_of
from billing.queries.spending import OpenUse
from gpuaas.common.money import as_decimal
from gpuaas.protocol.exports import Export
from tenants.models import Tenant

_COLUMNS = (
    *("tenant", "day", "invoice_month", "invoice", "late_from", "posted", "usage_id", "workload_id", "workload_name"),
    *("member", "api_key_id", "cost_centre", "labels", "meter", "sku", "gpu_type", "preemptible", "unit", "units"),
    *("elapsed_ms", "covered_ms", "unit_hours", "list_price_micros_per_hour", "price_micros_per_hour"),
    *("cost_micros", "cost", "currency", "gpu_hours"),
)
_OF_CHARGE = ("id", "day", "invoice_month", "late_from", "usage_id", "elapsed_ms", "covered_ms", "micros")
_OF_RECORD = (
    *("reference", "workload_id", "workload_name", "member", "api_key_id", "cost_centre", "labels", "meter", "sku"),
    *("gpu_type", "gpu_milli", "preemptible", "unit", "units", "list_price_micros_per_hour", "price_micros_per_hour"),
)
_NAMES = (*_OF_CHARGE, *_OF_RECORD)


def table(wanted: Export, tenants: Sequence[Tenant]) -> Table:
    return Table(_COLUMNS, (row for tenant in tenants for row in _rows(wanted, tenant)))


def charges(wanted: Export, tenant: Tenant, **alike: str) -> Iterator[dict[str, Any]]:
    """Each has the fields of its charge and of its usage record, which `alike` may narrow further."""
    alike = {**selection.of_use(wanted), **alike}
    yield from _posted(wanted, tenant, alike)
    yield from _unposted(wanted, tenant, alike)


def _rows(wanted: Export, tenant: Tenant) -> Iterator[Row]:
    # Before the charges: an invoice's never change, so each invoice that is named here gets all of its rows.
    invoices = Document.objects.filter(tenant=tenant, kind=DocumentKind.INVOICE).defer("content")
    numbers = {each.month: each.number for each in invoices}
    for row in charges(wanted, tenant):
        row.update(
            tenant=tenant.slug,
            invoice=numbers.get(row["invoice_month"]),
            unit_hours=hours(row["units"] * row["elapsed_ms"]),
            gpu_hours=hours(row["gpu_milli"] * row["elapsed_ms"] // 1000 if row["meter"] in HOLDING_GPUS else 0),
            cost_micros=row["micros"],
            cost=as_decimal(row["micros"]),
            currency=settings.CURRENCY,
        )
        yield row


def _posted(wanted: Export, tenant: Tenant, alike: dict[str, str]) -> Iterator[dict[str, Any]]:
    of_use = {f"usage__{name}": value for name, value in alike.items()}
    found = Charge.objects.filter(tenant=tenant, day__range=selection.days(wanted), **of_use)
    if wanted.month:
        found = found.filter(invoice_month=wanted.month, day__lte=months.days(wanted.month)[1])
    # In the order of the index `charges_of_period`, so that a page sorts one day at most.
    rest = rows = found.order_by("day", "pk").values_list(*_OF_CHARGE, *(f"usage__{name}" for name in _OF_RECORD))
    while page := list(rest[: tables.PAGE]):
        yield from (dict(zip(_NAMES, each, strict=True), posted=True) for each in page)
        if len(page) < tables.PAGE:
            return
        last_id, last_day = page[-1][:2]
        rest = rows.filter(Q(day__gt=last_day) | Q(pk__gt=last_id), day__gte=last_day)


def _unposted(wanted: Export, tenant: Tenant, alike: dict[str, str]) -> Iterator[dict[str, Any]]:
    pieces = list(OpenUse([tenant.pk]).unposted())
    open_month = customer_of(tenant).open_month if pieces else ""
    for each in pieces:
        record, month = vars(each.record), months.of(each.day)
        invoice_month = max(month, open_month)
        if selection.holds(wanted, each.day, invoice_month) and all(record[name] == alike[name] for name in alike):
            yield {
                **{name: record[name] for name in _OF_RECORD},
                "day": each.day,
                "invoice_month": invoice_month,
                "late_from": "" if month == invoice_month else month,
                "usage_id": each.record.pk,
                "elapsed_ms": each.tally.elapsed_ms,
                "covered_ms": each.tally.covered_ms,
                "micros": each.tally.micros,
                "posted": False,
            }
