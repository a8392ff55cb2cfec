from django.http import HttpRequest

from billing import months
from billing.api.reports import get_summary
from billing.models import Book
from billing.queries.drafts import describe_month
from billing.queries.parties import seller
from frontend.pages.billing.bars import BarChart, Series, bar_chart
from frontend.pages.declare import Page, page
from frontend.pages.listing import chosen
from gpuaas.protocol.reports import MonthRevenue, SummaryFilter
from gpuaas.protocol.tenants import Scope
from tenants.access import Actor
from tenants.queries import tenant_named

_BOOK_NAMES: dict[str, str] = {
    Book.BANK: "Bank",
    Book.STRIPE: "Stripe",
    Book.RECEIVABLE: "Receivables",
    Book.UNBILLED: "Unbilled use",
    Book.FUNDS: "Prepaid funds",
    Book.CREDIT: "Granted credit",
    Book.TAX: "Tax owed",
    Book.REVENUE: "Revenue",
    Book.ROUNDING: "Rounding",
    Book.CHARGEBACK: "Chargeback",
    Book.GRANTS: "Credit given away",
    Book.FEES: "Stripe's fees",
    Book.WRITE_OFFS: "Write-offs",
}


@page(Scope.FINANCE_READ)
def overview(request: HttpRequest, actor: Actor) -> Page:
    wanted = chosen(SummaryFilter, request)
    summary = get_summary(actor, wanted)
    balances = {each.book: each for each in summary.trial_balance}
    context = {
        "summary": summary,
        "subject": wanted.tenant and tenant_named(wanted.tenant),
        "chart": _chart(summary.revenue),
        "this_month": summary.revenue[-1],
        "has_revenue": any(each.gross_micros or each.net_micros for each in summary.revenue),
        "overdue_micros": sum(age.due_micros for age in summary.ageing if age.from_days),
        "books": [(name, balances[book]) for book, name in _BOOK_NAMES.items()],
        "tie_outs": [(_BOOK_NAMES[each.book], each) for each in summary.tie_outs],
        "last_month": describe_month(months.before(summary.revenue[-1].month)),
        "seller": seller(),
    }
    return Page("finance/overview.html", context)


def _chart(revenue: list[MonthRevenue]) -> BarChart:
    """A bar is as high as its month's gross use, so credit notes beyond that are left to the table."""
    net = [max(0, each.net_micros) for each in revenue]
    credit = [each.credit_used_micros for each in revenue]
    notes = [min(each.credit_notes_micros, each.gross_micros - each.credit_used_micros) for each in revenue]
    series = [Series("Net revenue", 0, net), Series("Granted credit", 2, credit), Series("Credit notes", 1, notes)]
    return bar_chart([months.days(each.month)[0] for each in revenue], "month", series)
