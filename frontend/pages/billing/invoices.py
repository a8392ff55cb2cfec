from django.http import HttpRequest

from billing.api import invoices as api
from billing.queries import documents
from frontend.pages.declare import Page, page
from frontend.pages.listing import chosen, listing
from gpuaas.protocol.invoices import DocumentFilter
from gpuaas.protocol.tenants import Scope
from tenants.access import Actor


@page(Scope.BILLING_READ)
def invoices(request: HttpRequest, actor: Actor) -> Page:
    wanted = chosen(DocumentFilter, request)
    rows = documents.narrowed(documents.invoices_and_credit_notes(), wanted)
    context = {"documents": listing(request, rows, documents.describe_documents), "wanted": wanted}
    return Page("billing/invoices.html", context)


@page(Scope.BILLING_READ)
def invoice(request: HttpRequest, actor: Actor, invoice_id: str) -> Page:
    document = api.get_invoice(actor, invoice_id)
    credit_notes = documents.describe_documents(documents.documents().filter(corrects=document.id).order_by("pk"))
    return Page("billing/invoice.html", {"document": document, "credit_notes": credit_notes})


@page(Scope.BILLING_READ)
def invoice_line(request: HttpRequest, actor: Actor, invoice_id: str, line: str) -> Page:
    entries = listing(request, api.list_line_entries(actor, invoice_id, line))
    document = api.get_invoice(actor, invoice_id)
    context = {"document": document, "entries": entries, "line": document.lines[int(line) - 1], "number": line}
    return Page("billing/invoice_line.html", context)
