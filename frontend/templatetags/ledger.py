"""How the ledger's entries are worded for a tenant."""

from django import template

from billing.models import Book, Transfer

register = template.Library()

_BALANCE_BOOKS = {Book.FUNDS, Book.CREDIT, Book.UNBILLED, Book.RECEIVABLE}
_BOOKS = {Book.CREDIT: "granted credit", Book.UNBILLED: "uninvoiced", Book.RECEIVABLE: "owed"}
# For each kind: the book that it usually debits, its title, and its title when it runs the other way.
_TITLES = {
    "usage": (Book.UNBILLED, "Usage", ""),
    "correction": (Book.REVENUE, "Usage corrected", ""),
    "grant": (Book.GRANTS, "Credit granted", ""),
    "grant_reversal": (Book.CREDIT, "Granted credit taken back", ""),
    "expiry": (Book.CREDIT, "Granted credit expired", ""),
    "credit_use": (Book.CREDIT, "Usage paid by granted credit", "Granted credit restored"),
    "invoice": (Book.RECEIVABLE, "Invoice issued", ""),
    "tax": (Book.RECEIVABLE, "Tax invoiced", ""),
    "rounding": (Book.UNBILLED, "Invoice rounded up", "Invoice rounded down"),
    "carry": (Book.UNBILLED, "Correction carried to a credit note", ""),
    "credit_note": (Book.REVENUE, "Credit note", "Tax on a credit note"),
    "settlement": (Book.FUNDS, "Invoice paid from funds", "Invoice's payment returned to funds"),
    "chargeback": (Book.CHARGEBACK, "Charged back", "Chargeback reduced"),
    "write_off": (Book.WRITE_OFFS, "Written off", "Write-off undone"),
    "payment": (Book.STRIPE, "Payment by card", "Payment by bank transfer"),
    "refund": (Book.FUNDS, "Refund", "Refund failed"),
    "dispute": (Book.FUNDS, "Payment disputed", "Disputed payment restored"),
    "reversal": (Book.FUNDS, "Bank transfer reversed", ""),
    "fee": (Book.FEES, "Payment fee", "Payment fee returned"),
}


@register.filter
def entry_title(entry: Transfer) -> str:
    usual_debit, title, otherwise = _TITLES.get(entry.kind, (None, entry.kind.replace("_", " ").capitalize(), ""))
    return title if entry.debit == usual_debit else otherwise or title


@register.filter
def balance_effect(entry: Transfer) -> int:
    """1, -1, or 0 for one that only moves money between the parts of the balance."""
    return (entry.credit in _BALANCE_BOOKS) - (entry.debit in _BALANCE_BOOKS)


@register.filter
def book_name(book: Book) -> str:
    return _BOOKS.get(book, book.replace("_", "-"))
