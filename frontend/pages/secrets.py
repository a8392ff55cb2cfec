from django.http import HttpRequest

from frontend.pages.declare import Page, page
from gpuaas.protocol.tenants import Scope
from provisioning.secrets import queries
from tenants.access import Actor


@page(Scope.WORKLOADS_READ)
def secrets(request: HttpRequest, actor: Actor) -> Page:
    context = {"secrets": queries.secrets().order_by("name"), "registries": queries.registries().order_by("host")}
    return Page("tenant/secrets.html", context)
