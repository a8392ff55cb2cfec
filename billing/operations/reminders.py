"""Reminds tenants of invoices that are overdue."""

from datetime import timedelta

from billing.models import Account, Book
from billing.operations.notices import News, tell
from billing.queries import documents, parties
from gpuaas.common import clock
from gpuaas.common.money import format_money
from gpuaas.protocol.billing import Mode


def remind_of_overdue_invoices() -> None:
    """On the first day after the due date, then weekly, and on the day that launches are blocked."""
    today, patience = clock.now().date(), timedelta(days=parties.seller().block_after_days)
    owing = Account.objects.filter(book=Book.RECEIVABLE, balance_micros__lt=0).values("tenant")
    rows = list(documents.unpaid(documents.invoices().filter(tenant__in=owing, due_on__lt=today)))
    customers, news = parties.customers({each.tenant_id for each in rows}), []
    for row, invoice in zip(rows, documents.describe_documents(rows), strict=True):
        assert invoice.due_on
        text = (
            f"Invoice {invoice.number} was due on {invoice.due_on}, and {format_money(invoice.due_micros)} is unpaid."
        )
        last_day = invoice.due_on + patience
        if customers[row.tenant_id].mode == Mode.POSTPAID:
            blocked = "are blocked until it is paid" if today > last_day else f"will be blocked after {last_day}"
            text += f" New launches {blocked}."
        occasion = f"{invoice.id}:{((today - invoice.due_on).days - 1) // 7}:{today > last_day}"
        news.append(News(row.tenant_id, "overdue", occasion, f"invoice {invoice.number} is overdue", text))
    tell(news)
