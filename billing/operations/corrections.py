"""An issued invoice never changes. A credit note lowers what it charged, and a write-off gives up collecting it."""

from django.db import transaction
from django.db.models import Q, Sum

from billing import months, tax
from billing.models import Book, Charge, Customer, Document, DocumentKind
from billing.operations import numbering
from billing.operations.ledger import announce, book, entry, lock_customer
from billing.operations.settling import settle
from billing.queries import documents, drafts
from gpuaas.common.errors import Conflict, Invalid, find
from gpuaas.common.money import format_money, require_whole_minor, round_to_minor
from gpuaas.protocol import invoices as wire
from tenants import audit
from tenants.access import Actor


@transaction.atomic
def issue_credit_note(invoice_id: str, draft: wire.CreditNoteDraft, *, actor: Actor) -> Document:
    invoice = find(documents.invoices(), pk=invoice_id)
    customer = lock_customer(invoice.tenant_id)
    net = _at_most(draft.amount_micros, _left_to_credit(invoice)[0], f"left to credit on {invoice.number}, before tax")
    note = _credit(customer, invoice, net, draft.reason)
    audit.record(actor, "invoice.credit", invoice.number, tenant=invoice.tenant, amount_micros=net, reason=draft.reason)
    return note


def credit_overbilled(customer: Customer, month: str, micros: int) -> None:
    """On the invoices that billed that month's use, newest first, as far as they are not credited already."""
    billed = Charge.objects.filter(tenant=customer.pk, day__range=months.days(month), micros__gt=0)
    invoices = documents.invoices().filter(tenant=customer.pk, month__in=billed.values("invoice_month"))
    for invoice in invoices.order_by("-pk"):
        if (net := min(micros, _left_to_credit(invoice)[0])) > 0:
            _credit(customer, invoice, net, f"Use in {months.in_words(month)} ended earlier than was billed")
            micros -= net


@transaction.atomic
def write_off(invoice_id: str, wanted: wire.WriteOff, *, actor: Actor) -> Document:
    invoice = find(documents.invoices(), pk=invoice_id)
    customer = lock_customer(invoice.tenant_id)
    micros = _at_most(wanted.amount_micros, documents.due_micros(invoice), f"due on {invoice.number}")
    book(entry(customer.pk, "write_off", Book.WRITE_OFFS, Book.RECEIVABLE, micros, invoice=invoice, memo=wanted.reason))
    audit.record(actor, "invoice.write_off", invoice.number, tenant=invoice.tenant, amount_micros=micros)
    announce(customer.pk)
    return invoice


def _left_to_credit(invoice: Document) -> tuple[int, int]:
    """Net, and tax."""
    both = Document.objects.filter(Q(pk=invoice.pk) | Q(corrects=invoice))
    left = both.aggregate(total=Sum("total_micros"), tax=Sum("tax_micros"))
    return left["total"] - left["tax"], left["tax"]


def _credit(customer: Customer, invoice: Document, net: int, reason: str) -> Document:
    """At the invoice's tax rate and to its buyer. What was paid already goes back to the tenant's funds."""
    original, (net_left, tax_left) = documents.content_of(invoice), _left_to_credit(invoice)
    # From what remains, so that notes which credit the whole invoice return exactly its tax.
    tax_to_remain = round_to_minor((net_left - net) * original.tax_rate_ppm, divided_by=tax.MILLION)
    tax_micros = tax_left - tax_to_remain
    changes = {
        "title": "Credit note",
        "lines": [
            wire.Line(kind="adjustment", description=reason, amount_micros=-net),
            *drafts.tax_lines(original.tax_name, original.tax_rate_ppm, -tax_micros),
        ],
        "net_micros": -net,
        "tax_micros": -tax_micros,
        "total_micros": -net - tax_micros,
        "rounding_micros": 0,
        "prepaid_micros": 0,
        "bank_details": "",
    }
    content = original.model_copy(update=changes)
    note = numbering.issue(customer, DocumentKind.CREDIT_NOTE, content, month=invoice.month, corrects=invoice)
    about = {"invoice": invoice, "memo": note.number}
    book(
        entry(customer.pk, "credit_note", Book.REVENUE, Book.RECEIVABLE, net, **about),
        entry(customer.pk, "credit_note", Book.TAX, Book.RECEIVABLE, tax_micros, **about),
    )
    settle(customer, invoice)
    return note


def _at_most(wanted: int | None, most: int, what: str) -> int:
    if most <= 0:
        raise Conflict(f"Nothing is {what}.", code="wrong_state")
    if wanted and wanted > most:
        raise Invalid({"amount_micros": f"Only {format_money(most)} is {what}."})
    require_whole_minor(wanted or most)
    return wanted or most
