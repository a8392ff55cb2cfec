from django.http import HttpRequest

from frontend.pages.declare import Page, page
from frontend.pages.keys import keys_context
from gpuaas.protocol.tenants import Scope
from tenants import queries
from tenants.access import Actor


@page(Scope.OPERATOR_READ)
def settings(request: HttpRequest, actor: Actor) -> Page:
    context = {
        "options": queries.options(),
        "operators": queries.operators(),
        "invitations": queries.invitations(None).exclude(email="").order_by("pk"),
        **keys_context(request, actor),
    }
    return Page("operator/settings.html", context)
