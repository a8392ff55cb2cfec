"""A row for each invoice, credit note and receipt."""

from collections.abc import Iterator, Sequence
from decimal import Decimal

from django.db.models import QuerySet

from billing import months
from billing.exports import selection
from billing.exports.table import Row, Table, payable
from billing.models import Document, DocumentKind
from billing.queries import documents
from gpuaas.common.errors import Invalid
from gpuaas.protocol.exports import Export, UseFilter
from tenants.models import Tenant

_AMOUNTS = ("net", "tax", "total", "due")
_COLUMNS = (
    *("number", "kind", "tenant", "billing_month", "issued_on", "due_on", "state", "corrects_number", "buyer_name"),
    *("buyer_country", "buyer_tax_id", "order_number", "mode", "tax_name", "tax_rate_percent", *_AMOUNTS, "currency"),
    *("note", "simulated", "id"),
)


def table(wanted: Export, tenants: Sequence[Tenant]) -> Table:
    if given := [name for name in UseFilter.model_fields if getattr(wanted, name)]:
        raise Invalid(dict.fromkeys(given, "An invoice is for a whole tenant. Leave this out, or export charges."))
    issued = documents.documents().filter(issued_at__date__range=selection.days(wanted))
    return Table(_COLUMNS, (row for tenant in tenants for row in _rows(issued.filter(tenant=tenant), wanted.month)))


def billing_month(document: Document) -> str:
    """A credit note counts in the month of its issue, so that what a closed month exports never changes."""
    return document.month if document.kind == DocumentKind.INVOICE else months.of(document.issued_at)


def _rows(issued: QuerySet[Document], month: str | None) -> Iterator[Row]:
    for page in selection.pages(issued):
        chosen = [each for each in page if month in (None, billing_month(each))]
        for row, each in zip(chosen, documents.describe_documents(chosen), strict=True):
            yield {
                **dict(each),
                **{f"buyer_{name}": value for name, value in each.buyer},
                **{name: payable(getattr(each, f"{name}_micros")) for name in _AMOUNTS},
                "billing_month": billing_month(row),
                "issued_on": each.issued_at.date(),
                "tax_rate_percent": Decimal(each.tax_rate_ppm) / 10_000,
            }
