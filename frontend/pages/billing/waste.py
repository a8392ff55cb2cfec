from typing import cast

from django.http import HttpRequest

from frontend.pages.billing.periods import period_context
from frontend.pages.declare import Page, page
from gpuaas.common import hints
from gpuaas.common.errors import Invalid
from gpuaas.protocol.costs import Period, Waste
from gpuaas.protocol.tenants import Scope
from provisioning.workloads.waste import report
from tenants.access import Actor

_KEPT_S = 30  # how old the figures can get, against reading all of a period's telemetry each time the balance moves


@page(Scope.BILLING_READ)
def waste(request: HttpRequest, actor: Actor) -> Page:
    context = period_context(request)
    period = Period(starts_on=context["starts_on"], ends_on=context["ends_on"])
    try:
        context["waste"] = _report(period, actor, is_refresh="HX-Request" in request.headers)
    except Invalid as refusal:
        context["fault"] = refusal.fields["starts_on"]
    return Page("billing/waste.html", context)


def _report(period: Period, actor: Actor, *, is_refresh: bool) -> Waste:
    """A page that refreshes itself may get the report that it had."""
    key = f"waste:{actor.tenant.pk}:{period.starts_on}:{period.ends_on}:{Scope.WORKLOADS_READ in actor.scopes}"
    with hints.if_redis_is_up():
        if is_refresh and (kept := hints.redis().get(key)):
            return Waste.model_validate_json(cast(bytes, kept))
    found = report(period, actor=actor)
    with hints.if_redis_is_up():
        hints.redis().set(key, found.model_dump_json(), ex=_KEPT_S)
    return found
