from django.http import HttpRequest

from frontend.pages.declare import Page, page
from frontend.pages.listing import listing
from gpuaas.protocol.tenants import Scope
from tenants import queries
from tenants.access import Actor


@page(Scope.AUDIT_READ)
def audit_log(request: HttpRequest, actor: Actor) -> Page:
    return Page("tenant/audit.html", {"entries": listing(request, queries.audit_log())})


@page(Scope.OPERATOR_READ)
def whole_audit_log(request: HttpRequest, actor: Actor) -> Page:
    return Page("operator/audit.html", {"entries": listing(request, queries.audit_log())})
