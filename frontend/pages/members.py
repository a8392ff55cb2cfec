from django.http import HttpRequest

from frontend.pages.declare import Page, page
from frontend.pages.listing import listing
from gpuaas.protocol.tenants import Role, Scope
from tenants import queries
from tenants.access import Actor

ROLE_MEANINGS = {
    Role.ADMIN: "Everything, including members and the audit log",
    Role.MEMBER: "Launches and manages workloads, and sees usage",
    Role.BILLING: "Sees the balance and usage, but no workloads",
    Role.VIEWER: "Sees workloads and usage, and changes nothing",
}


@page(Scope.MEMBERS_READ)
def members(request: HttpRequest, actor: Actor) -> Page:
    invitations = queries.invitations(actor.tenant).order_by("pk") if Scope.MEMBERS_WRITE in actor.scopes else []
    context = {"members": listing(request, queries.members()), "invitations": invitations, "roles": ROLE_MEANINGS}
    return Page("tenant/members.html", context)
