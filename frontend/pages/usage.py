from django.http import HttpRequest, HttpResponseBase

from billing import months
from billing.api import account as api
from billing.queries import usage as queries
from billing.queries.ledger import tenants_own_entries
from billing.queries.spending import spend_by_day
from frontend.pages.billing.bars import Series, bar_chart
from frontend.pages.declare import Page, page
from frontend.pages.listing import listing
from gpuaas.common import clock
from gpuaas.protocol.billing import UsageFilter
from gpuaas.protocol.tenants import Scope
from tenants.access import Actor

_DAYS = 30


def _spend_context(actor: Actor) -> dict[str, object]:
    spend = spend_by_day(actor.tenant, clock.now().date() - (_DAYS - 1) * months.DAY)
    days, amounts = list(spend), list(spend.values())
    return {
        "chart": bar_chart(days, "day", [Series("Spend", 0, amounts)]),
        "days": days,
        "today_micros": amounts[-1],
        "period_micros": sum(amounts),
    }


@page(Scope.BILLING_READ)
def usage(request: HttpRequest, actor: Actor) -> Page:
    records = listing(request, queries.usage(UsageFilter()), queries.describe_usage)
    return Page("tenant/usage.html", {"records": records, **_spend_context(actor)})


@page(Scope.BILLING_READ)
def ledger(request: HttpRequest, actor: Actor) -> Page:
    transfers = listing(request, tenants_own_entries().select_related("usage"))
    return Page("tenant/usage.html", {"transfers": transfers, **_spend_context(actor)})


@page(Scope.BILLING_READ)
def download_usage(request: HttpRequest, actor: Actor) -> HttpResponseBase:
    """A link cannot send the header that names the tenant, so it cannot lead to the API itself."""
    response = api.list_usage(actor, UsageFilter(format="csv"))
    assert isinstance(response, HttpResponseBase)
    return response
