from django.http import HttpRequest

from billing.api import closing as api
from billing.models import Book
from billing.queries import documents, reports
from billing.queries.ledger import into, ledger
from frontend.pages.declare import Page, page
from frontend.pages.finance.accounts import tenant_choices
from frontend.pages.listing import chosen, listing
from gpuaas.protocol.invoices import FinanceDocumentFilter
from gpuaas.protocol.tenants import Scope
from tenants.access import Actor

_STEPS = {
    "invoice": "Invoiced",
    "tax": "Tax",
    "settlement": "Payment",
    "credit_note": "Credit note",
    "write_off": "Write-off",
    "chargeback": "Charged back",
}


@page(Scope.FINANCE_READ)
def invoices(request: HttpRequest, actor: Actor) -> Page:
    wanted = chosen(FinanceDocumentFilter, request)
    context = {
        "documents": listing(request, api.list_all_invoices(actor, wanted), documents.describe_documents),
        "wanted": wanted,
        "is_filtered": bool(wanted.changes()),
        "months": reports.months_since(reports.first_month())[::-1],
        "tenants": tenant_choices(),
    }
    return Page("finance/invoices.html", context)


@page(Scope.FINANCE_READ)
def invoice(request: HttpRequest, actor: Actor, invoice_id: str) -> Page:
    document = api.get_any_invoice(actor, invoice_id)
    notes = documents.describe_documents(documents.documents().filter(corrects=invoice_id).order_by("pk"))
    moves = ledger().filter(invoice=invoice_id, kind__in=_STEPS).values_list("pk", "at", "kind", "memo").order_by("pk")
    context = {
        "document": document,
        "credit_notes": notes,
        "creditable_micros": document.net_micros + sum(each.net_micros for each in notes),
        "history": [
            {"at": at, "step": _STEPS[kind], "memo": "" if memo == document.number else memo, "micros": -net}
            for _, at, kind, memo, net in moves.annotate(net=into(Book.RECEIVABLE))
        ],
    }
    return Page("finance/invoice.html", context)


@page(Scope.FINANCE_READ)
def invoice_line(request: HttpRequest, actor: Actor, invoice_id: str, line: str) -> Page:
    entries = listing(request, api.list_any_line_entries(actor, invoice_id, line))
    document = api.get_any_invoice(actor, invoice_id)
    context = {"document": document, "line": document.lines[int(line) - 1], "number": line, "entries": entries}
    return Page("finance/invoice_line.html", context)
