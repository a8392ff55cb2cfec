from collections import defaultdict
from collections.abc import Iterable
from datetime import date

from django.db.models import F, QuerySet, Sum

from billing.models import Book, Document, DocumentKind, UsageRecord
from billing.queries.ledger import into, ledger, net_for_each, net_into
from gpuaas.common import clock
from gpuaas.common.errors import NotFound
from gpuaas.protocol import invoices as wire
from gpuaas.protocol.billing import Mode


def documents() -> QuerySet[Document]:
    return Document.objects.select_related("tenant", "corrects")


def invoices() -> QuerySet[Document]:
    return documents().filter(kind=DocumentKind.INVOICE)


def invoices_and_credit_notes() -> QuerySet[Document]:
    return documents().exclude(kind=DocumentKind.RECEIPT)


def receipts() -> QuerySet[Document]:
    return documents().filter(kind=DocumentKind.RECEIPT)


def unpaid(rows: QuerySet[Document]) -> QuerySet[Document]:
    return rows.alias(receivable=net_for_each("invoice", Book.RECEIVABLE)).filter(receivable__lt=0)


def narrowed(rows: QuerySet[Document], wanted: wire.DocumentFilter) -> QuerySet[Document]:
    columns = {"month": "month", "kind": "kind", "tenant": "tenant__slug"}
    rows = rows.filter(**{columns[name]: value for name, value in wanted if value and name in columns})
    if wanted.unpaid is None:
        return rows
    return unpaid(rows) if wanted.unpaid else rows.exclude(pk__in=unpaid(rows).values("pk"))


def due_micros(invoice: Document) -> int:
    return -net_into(Book.RECEIVABLE, ledger().filter(invoice=invoice))


def content_of(document: Document) -> wire.Content:
    return wire.Content.model_validate(document.content)


def describe_documents(rows: Iterable[Document]) -> list[wire.Document]:
    rows, today = list(rows), clock.now().date()
    settled: dict[str, dict[str, int]] = defaultdict(dict)
    entries = ledger().filter(invoice__in=rows).values_list("invoice", "kind")
    for invoice_id, kind, micros in entries.annotate(net=into(Book.RECEIVABLE)):
        settled[invoice_id][kind] = micros
    return [
        wire.Document.model_validate(
            {
                **vars(each),
                **each.content,
                "number": each.number,
                "tenant": each.tenant.slug,
                "corrects_number": each.corrects.number if each.corrects else None,
                "state": _state(each, settled[each.pk], today),
                "due_micros": -sum(settled[each.pk].values()),
            }
        )
        for each in rows
    ]


def describe_document(row: Document) -> wire.Document:
    return describe_documents([row])[0]


def line_entries(invoice: Document, number: str) -> QuerySet[UsageRecord]:
    """The usage records behind a line, which counts from 1, each with its part in that line."""
    lines = {str(index): line.use for index, line in enumerate(content_of(invoice).lines, start=1)}
    if (use := lines.get(number)) is None:
        raise NotFound(f"{invoice.number} has no line of use with that number.")
    alike = use.model_dump(exclude={"late_from", "unit_ms", "covered_ms", "exact_micros"})
    if unfilled_milli := alike.pop("unfilled_milli"):
        alike["gpu_milli"] = unfilled_milli
    charged = {"tenant": invoice.tenant_id, "invoice_month": invoice.month, "late_from": use.late_from}
    records = UsageRecord.objects.filter(**alike, **{f"charges__{name}": value for name, value in charged.items()})
    return records.annotate(
        usage_id=F("pk"),
        elapsed_ms=Sum("charges__elapsed_ms"),
        covered_ms=Sum("charges__covered_ms"),
        exact_micros=Sum("charges__micros"),
    ).order_by("pk")


def _state(document: Document, settled: dict[str, int], today: date) -> str:
    if document.kind != DocumentKind.INVOICE:
        return "issued"
    if sum(settled.values()) < 0:
        return "overdue" if document.due_on and document.due_on < today else "open"
    if document.total_micros > 0 and settled.get("credit_note") == document.total_micros:
        return "credited"
    if document.content["mode"] == Mode.INTERNAL:
        return "charged_back"
    return "written_off" if settled.get("write_off") else "paid"
