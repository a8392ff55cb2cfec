from django.http import HttpRequest

from frontend.pages.declare import Page, page
from gpuaas.protocol.tenants import Scope
from provisioning.catalog import queries
from provisioning.scheduling.availability import describe_offers
from tenants.access import Actor


@page(Scope.OPERATOR_READ)
def catalog(request: HttpRequest, actor: Actor) -> Page:
    context = {
        "offers": describe_offers(queries.offers()),
        "gpu_types": queries.gpu_types(),
        "templates": queries.templates(),
    }
    return Page("operator/catalog.html", context)
