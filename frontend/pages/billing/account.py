from django.http import HttpRequest

from frontend.pages.declare import Page, page
from gpuaas.protocol.tenants import Scope
from tenants.access import Actor


@page(Scope.BILLING_READ)
def billing(request: HttpRequest, actor: Actor) -> Page:
    return Page("billing/account.html")
