"""Keeps funds and invoices square: a tenant never has both cash ahead and an unpaid invoice. Callers hold its lock."""

from collections.abc import Callable, Iterable

from billing.models import Book, Customer, Document
from billing.operations.ledger import announce, book, entry
from billing.queries import documents
from billing.queries.balances import books
from billing.queries.ledger import ledger, net_into
from gpuaas.protocol.billing import Mode


def settle(customer: Customer, first: Document | None = None) -> None:
    """Funds pay `first`, then the oldest invoices. Money that was taken back reopens `first`, then the newest.

    What a payment was meant for stays paid for as long as that payment is kept, if anything else can be reopened.
    """
    if first:
        _square(first)
    funds = books([customer.pk])[customer.pk][Book.FUNDS]
    invoices = documents.invoices().filter(tenant=customer.pk)
    if funds > 0:
        _spread(funds, [*filter(None, [first]), *documents.unpaid(invoices).order_by("pk")], documents.due_micros)
    elif funds < 0:
        in_turn = [*filter(None, [first]), *invoices.order_by("-pk")]
        _spread(_spread(funds, in_turn, _paid_on_account_micros), in_turn, _paid_micros)
    announce(customer.pk)


def recover(invoices: Iterable[Document], micros: int) -> None:
    """Money has come after all, so up to that much is no longer written off. Settle next."""
    for invoice in invoices:
        micros -= min(micros, documents.due_micros(invoice))
        recovered = min(micros, -net_into(Book.WRITE_OFFS, ledger().filter(invoice=invoice)))
        _move(invoice, "write_off", Book.WRITE_OFFS, -recovered)
        micros -= recovered


def _spread(funds: int, invoices: list[Document], most: Callable[[Document], int]) -> int:
    """Funds pay the invoices in turn, or if they are negative, take payment back. Returns what is left."""
    for invoice in invoices:
        if not funds:
            break
        paid = min(funds, most(invoice)) if funds > 0 else max(funds, -most(invoice))
        _move(invoice, "settlement", Book.FUNDS, paid)
        funds -= paid
    return funds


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


def _paid_on_account_micros(invoice: Document) -> int:
    meant_for_it = net_into(Book.FUNDS, ledger().filter(payment__invoice=invoice))
    return max(0, _paid_micros(invoice) - max(0, meant_for_it))


def _move(invoice: Document, kind: str, source: Book, micros: int) -> None:
    book(entry(invoice.tenant_id, kind, source, Book.RECEIVABLE, micros, invoice=invoice, memo=invoice.number))
