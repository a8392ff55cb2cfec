from gpuaas.protocol import tenants as wire
from gpuaas.protocol.tenants import Scope
from tenants.access import Actor
from tenants.models import Tenant
from tenants.operations import invitations, members, tenants
from tenants.rest.routes import Routes

route = Routes("Account")


@route("GET me", None, wire.Caller)
def get_caller(actor: Actor) -> dict[str, object]:
    """Say who is calling, and with which scopes."""
    member = actor.member
    return {
        "user": actor.user,
        "tenant": member and member.tenant,
        "role": member and member.role,
        "scopes": sorted(actor.scopes),
    }


@route("POST tenants", Scope.ACCOUNT_WRITE, wire.Tenant, status=201)
def found_tenant(actor: Actor, body: wire.TenantDraft) -> Tenant:
    """Make a tenant with yourself as its admin."""
    return tenants.found_tenant(body, actor=actor)


@route("POST memberships", Scope.ACCOUNT_WRITE, wire.Caller, status=201)
def accept_invitation(actor: Actor, body: wire.Acceptance) -> dict[str, object]:
    """Accept an invitation."""
    return get_caller(invitations.accept_invitation(body.token, user=actor.user))


@route("DELETE membership", Scope.ACCOUNT_WRITE)
def leave_tenant(actor: Actor) -> None:
    """Leave the tenant.

    Your keys for it are revoked. Your workloads go on.
    """
    members.remove_member(actor.membership.pk, actor=actor)
