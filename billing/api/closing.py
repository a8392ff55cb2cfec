"""Finance's work on documents: preview, issue, correct."""

from django.db.models import QuerySet, Value

from billing.models import Document, UsageRecord
from billing.operations import closing, corrections
from billing.queries import documents, drafts
from gpuaas.common.errors import find
from gpuaas.common.parsing import parse_query
from gpuaas.protocol import invoices as wire
from gpuaas.protocol.tenants import Scope
from tenants.access import Actor
from tenants.models import Tenant
from tenants.queries import tenant_named
from tenants.rest.routes import Routes

route = Routes("Finance: invoices")


@route("GET finance/months/{month}", Scope.FINANCE_READ, wire.MonthState)
def get_month(actor: Actor, month: str) -> wire.MonthState:
    """Read how far a month's close has come."""
    return drafts.describe_month(_checked(month))


@route.paged("GET finance/months/{month}/drafts", Scope.FINANCE_READ, wire.Draft, drafts.describe_drafts)
def list_drafts(actor: Actor, month: str) -> QuerySet[Tenant]:
    """Preview the invoices that closing a month would issue."""
    return drafts.tenants_to_invoice(_checked(month)).annotate(month=Value(month)).order_by("pk")


@route("POST finance/months/{month}/close", Scope.FINANCE_WRITE, wire.MonthState, status=202)
def close_month(actor: Actor, month: str) -> wire.MonthState:
    """Issue every tenant's invoice for a month, and for any open month before it.

    A worker issues them: read the month until it is `closed`. Asking twice is harmless.
    """
    closing.ask_to_close(_checked(month), actor=actor)
    return drafts.describe_month(month)


@route("POST finance/tenants/{slug}/invoices", Scope.FINANCE_WRITE, wire.Document, status=201)
def invoice_tenant(actor: Actor, slug: str, body: wire.MonthChoice) -> wire.Document:
    """Issue one tenant's invoice for a month. Asking twice gives the same invoice."""
    return documents.describe_document(closing.invoice_tenant(tenant_named(slug), body.month, actor=actor))


@route.paged("GET finance/invoices", Scope.FINANCE_READ, wire.Document, documents.describe_documents)
def list_all_invoices(actor: Actor, query: wire.FinanceDocumentFilter) -> QuerySet[Document]:
    """List all tenants' invoices and credit notes, or their receipts."""
    return documents.narrowed(documents.documents() if query.kind else documents.invoices_and_credit_notes(), query)


@route("GET finance/invoices/{invoice_id}", Scope.FINANCE_READ, wire.Document)
def get_any_invoice(actor: Actor, invoice_id: str) -> wire.Document:
    """Read an invoice, a credit note or a receipt."""
    return documents.describe_document(find(documents.documents(), pk=invoice_id))


@route.paged("GET finance/invoices/{invoice_id}/lines/{line}", Scope.FINANCE_READ, wire.LineEntry)
def list_any_line_entries(actor: Actor, invoice_id: str, line: str) -> QuerySet[UsageRecord]:
    """Open a line down to workloads and milliseconds."""
    return documents.line_entries(find(documents.invoices(), pk=invoice_id), line)


@route("POST finance/invoices/{invoice_id}/credit-notes", Scope.FINANCE_WRITE, wire.Document, status=201)
def issue_credit_note(actor: Actor, invoice_id: str, body: wire.CreditNoteDraft) -> wire.Document:
    """Correct an invoice with a credit note."""
    return documents.describe_document(corrections.issue_credit_note(invoice_id, body, actor=actor))


@route("POST finance/invoices/{invoice_id}/write-offs", Scope.FINANCE_WRITE, wire.Document)
def write_off(actor: Actor, invoice_id: str, body: wire.WriteOff) -> wire.Document:
    """Give up collecting some or all of an invoice."""
    return documents.describe_document(corrections.write_off(invoice_id, body, actor=actor))


def _checked(month: str) -> str:
    return parse_query(wire.MonthChoice, {"month": month}).month
