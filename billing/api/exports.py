"""Files to download: exports, and the PDFs of documents."""

from django.http import HttpResponse, StreamingHttpResponse

from billing.exports import files
from billing.printing import store
from billing.queries import documents
from gpuaas.common.errors import find
from gpuaas.protocol import exports as wire
from gpuaas.protocol.tenants import Scope
from tenants.access import Actor
from tenants.rest.routes import Routes

route = Routes("Exports")
finance_route = Routes("Finance: exports")


@route("GET export", Scope.BILLING_READ, media_type=files.MEDIA_TYPES)
def export(actor: Actor, query: wire.Export) -> StreamingHttpResponse:
    """Export charges, usage, FOCUS, the journal or the list of invoices.

    The file streams. Use that is not yet posted is in it, and is marked.
    """
    return files.tenant_file(query, actor.tenant).download()


@route("GET invoices/{invoice_id}/pdf", Scope.BILLING_READ, media_type=store.MEDIA_TYPE)
def get_invoice_pdf(actor: Actor, invoice_id: str) -> HttpResponse:
    """Download an invoice or a credit note."""
    return store.download(find(documents.invoices_and_credit_notes(), pk=invoice_id))


@route("GET receipts/{receipt_id}/pdf", Scope.BILLING_READ, media_type=store.MEDIA_TYPE)
def get_receipt_pdf(actor: Actor, receipt_id: str) -> HttpResponse:
    """Download a receipt."""
    return store.download(find(documents.receipts(), pk=receipt_id))


@finance_route("GET finance/export", Scope.FINANCE_READ, media_type=files.MEDIA_TYPES)
def export_all(actor: Actor, query: wire.FinanceExport) -> StreamingHttpResponse:
    """Export across tenants."""
    return files.finance_file(query).download()


@finance_route("GET finance/invoices/{invoice_id}/pdf", Scope.FINANCE_READ, media_type=store.MEDIA_TYPE)
def get_any_pdf(actor: Actor, invoice_id: str) -> HttpResponse:
    """Download an invoice, a credit note or a receipt."""
    return store.download(find(documents.documents(), pk=invoice_id))
