"""A tenant's own documents."""

from django.db.models import QuerySet

from billing.models import Document, UsageRecord
from billing.queries import documents
from gpuaas.common.errors import find
from gpuaas.protocol import invoices as wire
from gpuaas.protocol.tenants import Scope
from tenants.access import Actor
from tenants.rest.routes import Routes

route = Routes("Invoices")


@route.paged("GET invoices", Scope.BILLING_READ, wire.Document, documents.describe_documents)
def list_invoices(actor: Actor, query: wire.DocumentFilter) -> QuerySet[Document]:
    """List invoices and credit notes."""
    return documents.narrowed(documents.invoices_and_credit_notes(), query)


@route("GET invoices/{invoice_id}", Scope.BILLING_READ, wire.Document)
def get_invoice(actor: Actor, invoice_id: str) -> wire.Document:
    """Read an invoice or a credit note."""
    return documents.describe_document(find(documents.invoices_and_credit_notes(), pk=invoice_id))


@route.paged("GET invoices/{invoice_id}/lines/{line}", Scope.BILLING_READ, wire.LineEntry)
def list_line_entries(actor: Actor, invoice_id: str, line: str) -> QuerySet[UsageRecord]:
    """Open a line down to workloads and milliseconds.

    Lines count from 1.
    """
    return documents.line_entries(find(documents.invoices(), pk=invoice_id), line)


@route.paged("GET receipts", Scope.BILLING_READ, wire.Document, documents.describe_documents)
def list_receipts(actor: Actor) -> QuerySet[Document]:
    """List receipts: one for each payment."""
    return documents.receipts()
