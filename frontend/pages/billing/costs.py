from django.http import HttpRequest

from frontend.pages.declare import Page, page
from gpuaas.protocol.tenants import Scope
from tenants.access import Actor


@page(Scope.BILLING_READ)
def costs(request: HttpRequest, actor: Actor) -> Page:
    return Page("billing/costs.html")
