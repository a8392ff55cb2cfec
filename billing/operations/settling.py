"""Keeps funds and invoices square: a tenant never has both cash ahead and an unpaid invoice. Callers hold its lock."""

from billing.models import Book, Customer, Document
from billing.operations.ledger import announce, book, entry
from billing.queries import documents
from billing.queries.balances import books
from billing.queries.ledger import ledger, net_into
from gpuaas.protocol.billing import Mode


def settle(customer: Customer, first: Document | None = None) -> None:
    """Funds pay `first`, then the oldest invoices. Money that was taken back reopens `first`, then the newest."""
    if first:
        _square(first)
    funds = books([customer.pk])[customer.pk][Book.FUNDS]
    invoices = documents.invoices().filter(tenant=customer.pk)
    if funds:
        in_turn = documents.unpaid(invoices).order_by("pk") if funds > 0 else invoices.order_by("-pk")
        for invoice in [*filter(None, [first]), *in_turn]:
            paid = min(funds, documents.due_micros(invoice)) if funds > 0 else max(funds, -_paid_micros(invoice))
            _move(invoice, "settlement", Book.FUNDS, paid)
            if not (funds := funds - paid):
                break
    announce(customer.pk)


def _square(invoice: Document) -> None:
    """A statement is charged back whole. What an invoice was credited beyond its due goes back where it came from."""
    due = documents.due_micros(invoice)
    if invoice.content["mode"] == Mode.INTERNAL:
        _move(invoice, "chargeback", Book.CHARGEBACK, due)
    elif due < 0:
        forgiven = max(due, net_into(Book.WRITE_OFFS, ledger().filter(invoice=invoice)))
        _move(invoice, "write_off", Book.WRITE_OFFS, forgiven)
        _move(invoice, "settlement", Book.FUNDS, due - forgiven)


def _paid_micros(invoice: Document) -> int:
    return max(0, -net_into(Book.FUNDS, ledger().filter(invoice=invoice)))


def _move(invoice: Document, kind: str, source: Book, micros: int) -> None:
    book(entry(invoice.tenant_id, kind, source, Book.RECEIVABLE, micros, invoice=invoice, memo=invoice.number))
