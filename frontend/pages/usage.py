from dataclasses import dataclass
from datetime import date

from django.http import HttpRequest, HttpResponseBase

from billing import months
from billing.api import account as api
from billing.queries import usage as queries
from billing.queries.ledger import tenants_own_entries
from billing.queries.spending import spend_by_day
from frontend.pages.declare import Page, page
from frontend.pages.listing import listing
from gpuaas.common import clock
from gpuaas.protocol.billing import UsageFilter
from gpuaas.protocol.tenants import Scope
from tenants.access import Actor

_DAYS = 30
_LOWEST_TOP_MICROS = 20_000  # so that the axis' middle is still a whole cent


@dataclass(frozen=True)
class Bar:
    day: date
    micros: int
    height_percent: float


def _axis_top(micros: int) -> int:
    """A round amount at or above it, whose half is round too."""
    step: int = 10 ** (len(str(micros)) - 1)
    return max(_LOWEST_TOP_MICROS, next(step * each for each in (1, 2, 4, 6, 8, 10) if step * each >= micros))


def _spend_context(actor: Actor) -> dict[str, object]:
    spend = spend_by_day(actor.tenant, clock.now().date() - (_DAYS - 1) * months.DAY)
    top = _axis_top(max(spend.values()))
    bars = [Bar(day, micros, max(1, round(100 * micros / top, 1)) if micros else 0) for day, micros in spend.items()]
    return {
        "bars": bars,
        "axis_micros": [top, top // 2, 0],
        "axis_days": [bars[0].day, bars[_DAYS // 2].day, bars[-1].day],
        "today_micros": bars[-1].micros,
        "period_micros": sum(spend.values()),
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
