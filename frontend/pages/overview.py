from django.http import HttpRequest

from billing import months
from billing.queries.spending import spend_by_day
from frontend.pages.declare import Page, page
from frontend.pages.shelves import offers_on_sale, shelved, usual_offer
from gpuaas.common import clock
from gpuaas.protocol.tenants import Scope
from gpuaas.protocol.workloads import WorkloadFilter
from provisioning.catalog.queries import templates
from provisioning.scheduling.queries import describe_quota
from provisioning.workloads import queries
from tenants.access import Actor

_SHOWN = 8


@page(Scope.BILLING_READ)
def overview(request: HttpRequest, actor: Actor) -> Page:
    spend = list(spend_by_day(actor.tenant, clock.now().date() - 29 * months.DAY).values())
    context: dict[str, object] = {
        "quota": describe_quota(actor.tenant),
        "today_micros": spend[-1],
        "period_micros": sum(spend),
    }
    if Scope.WORKLOADS_READ in actor.scopes:
        active, ended = (queries.workloads(WorkloadFilter(active=each)).order_by("-pk") for each in (True, False))
        offers = offers_on_sale()
        context |= {
            "active": queries.describe_workloads(active[:_SHOWN]),
            "active_count": active.count(),
            "ended": queries.describe_workloads(ended[: _SHOWN // 2]),
            **shelved(offers),
            "usual_offer": usual_offer(offers),
            "templates": templates()[:_SHOWN],
        }
    return Page("tenant/overview.html", context)
