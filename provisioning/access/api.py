from django.db.models import QuerySet

from gpuaas.common.errors import NotFound
from gpuaas.protocol import access as wire
from gpuaas.protocol.tenants import Scope
from provisioning.access import operations, queries
from provisioning.access.models import SshKey
from tenants.access import Actor
from tenants.rest.routes import Routes

route = Routes("Access")


@route.paged("GET ssh-keys", None, wire.SshKey)
def list_ssh_keys(actor: Actor) -> QuerySet[SshKey]:
    """List your SSH keys.

    An API key sees those that open its tenant.
    """
    return queries.visible_keys(actor)


@route("POST ssh-keys", Scope.ACCOUNT_WRITE, wire.SshKey, status=201)
def add_ssh_key(actor: Actor, body: wire.SshKeyDraft) -> SshKey:
    """Add an SSH key to your profile.

    It opens the workloads that you may control in the API key's tenant. That key also needs `workloads:write`.
    One that you add on your account page opens all your tenants.
    """
    return operations.add_ssh_key(body, actor=actor)


@route("DELETE ssh-keys/{ssh_key_id}", Scope.ACCOUNT_WRITE)
def remove_ssh_key(actor: Actor, ssh_key_id: str) -> None:
    """Remove one of your SSH keys.

    The connections that it opened are closed within seconds. An API key removes only those of its own tenant.
    """
    operations.remove_ssh_key(ssh_key_id, actor=actor)


@route("GET gateway", None, wire.Gateway)
def get_gateway(actor: Actor) -> wire.Gateway:
    """Say where SSH connects to."""
    if gateway := queries.gateway():
        return gateway
    raise NotFound("This server runs no gateway. Its operator can start one.", code="no_gateway")


@route("POST workloads/{workload_id}/tickets", Scope.WORKLOADS_WRITE, wire.Ticket, status=201)
def issue_ticket(actor: Actor, workload_id: str, body: wire.TicketDraft) -> wire.Ticket:
    """Get a link that opens one of a running workload's HTTP ports.

    It works once, within a minute.
    """
    return operations.issue_ticket(workload_id, body, actor=actor)
