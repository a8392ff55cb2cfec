"""The ledger as a journal: a debit row and a credit row for each entry, dated when it was booked."""

from collections.abc import Iterator, Sequence
from decimal import Decimal

from django.conf import settings
from django.db.models import Count, Max, QuerySet, Sum
from django.db.models.functions import TruncMonth

from billing.exports import selection
from billing.exports.table import Row, Table, payable
from billing.models import Document, Transfer
from billing.queries.ledger import ledger, tenants_own_entries
from gpuaas.common.money import as_decimal, round_to_minor
from gpuaas.protocol.exports import Export, FinanceExport
from tenants.models import Tenant

_SHARED = ("date", "entry", "tenant", "account", "debit", "credit", "currency", "kind")
_COLUMNS = (*_SHARED, "memo", "invoice", "invoice_month", "day_of_use", "usage_id", "payment_id", "booked_at")
_TOTAL_COLUMNS = (*_SHARED, "entries", "exact_micros")
_FIELDS = (
    *("id", "at", "kind", "debit", "credit", "amount_micros", "memo"),
    *("invoice_id", "invoice_month", "day", "usage_id", "payment_id"),
)


def table(wanted: Export, tenants: Sequence[Tenant]) -> Table:
    found = _transfers(wanted)
    return Table(_COLUMNS, (row for tenant in tenants for row in _entries(found.filter(tenant=tenant), tenant)))


def totals_table(wanted: Export, tenants: Sequence[Tenant]) -> Table:
    """For an accounting system, which takes neither millionths nor a row for each hour of each workload."""
    found = _transfers(wanted)
    return Table(_TOTAL_COLUMNS, (row for tenant in tenants for row in _totals(found.filter(tenant=tenant), tenant)))


def _transfers(wanted: Export) -> QuerySet[Transfer]:
    visible = ledger() if isinstance(wanted, FinanceExport) else tenants_own_entries()
    return visible.filter(selection.during(wanted, "at"), **selection.of_use(wanted, through="usage__"))


def _entries(transfers: QuerySet[Transfer], tenant: Tenant) -> Iterator[Row]:
    for page in selection.pages(transfers.values_list(*_FIELDS, named=True)):
        invoices = Document.objects.filter(pk__in={each.invoice_id for each in page} - {None}).defer("content")
        numbers = {each.pk: each.number for each in invoices}
        for each in page:
            entry = {
                "date": each.at.date(),
                "entry": each.id,
                "tenant": tenant.slug,
                "kind": each.kind,
                "memo": each.memo,
                "invoice": numbers.get(each.invoice_id),
                "invoice_month": each.invoice_month,
                "day_of_use": each.day,
                "usage_id": each.usage_id,
                "payment_id": each.payment_id,
                "booked_at": each.at,
            }
            yield from _legs(entry, each.debit, each.credit, as_decimal(each.amount_micros))


def _totals(transfers: QuerySet[Transfer], tenant: Tenant) -> Iterator[Row]:
    alike = ("month", "kind", "debit", "credit")
    groups = transfers.annotate(month=TruncMonth("at")).values_list(*alike).order_by(*alike)
    for month, kind, debit, credit, last, count, micros in groups.annotate(
        Max("at"), Count("pk"), Sum("amount_micros")
    ):
        if rounded := round_to_minor(micros):
            entry = {
                "date": last.date(),
                "entry": f"{month:%Y-%m}/{tenant.slug}/{kind}/{debit}/{credit}",
                "tenant": tenant.slug,
                "kind": kind,
                "entries": count,
                "exact_micros": micros,
            }
            yield from _legs(entry, debit, credit, payable(rounded))


def _legs(entry: Row, debit: str, credit: str, amount: Decimal) -> tuple[Row, Row]:
    return (
        {**entry, "account": debit, "debit": amount, "currency": settings.CURRENCY},
        {**entry, "account": credit, "credit": amount, "currency": settings.CURRENCY},
    )
