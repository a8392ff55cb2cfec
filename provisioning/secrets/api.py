from django.db.models import QuerySet

from gpuaas.protocol import secrets as wire
from gpuaas.protocol.tenants import Scope
from provisioning.secrets import operations, queries
from provisioning.secrets.models import Registry, Secret
from tenants.access import Actor
from tenants.rest.routes import Routes

route = Routes("Secrets")


@route.paged("GET secrets", Scope.WORKLOADS_READ, wire.Secret, queries.describe_secrets)
def list_secrets(actor: Actor) -> QuerySet[Secret]:
    """List the tenant's secrets, without their values."""
    return queries.secrets()


@route("POST secrets", Scope.WORKLOADS_WRITE, wire.Secret, status=201)
def save_secret(actor: Actor, body: wire.SecretDraft) -> wire.Secret:
    """Store a secret, or replace its value.

    No route reads it back, but any member can give it to a workload.
    """
    return queries.describe_secrets([operations.save_secret(body, actor=actor)])[0]


@route("DELETE secrets/{secret_id}", Scope.WORKLOADS_WRITE)
def delete_secret(actor: Actor, secret_id: str) -> None:
    """Delete a secret that no workload still needs."""
    operations.delete_secret(secret_id, actor=actor)


@route.paged("GET registries", Scope.WORKLOADS_READ, wire.Registry, queries.describe_registries)
def list_registries(actor: Actor) -> QuerySet[Registry]:
    """List the tenant's logins to image registries, without their passwords."""
    return queries.registries()


@route("POST registries", Scope.WORKLOADS_WRITE, wire.Registry, status=201)
def save_registry(actor: Actor, body: wire.RegistryDraft) -> wire.Registry:
    """Store a login, with which the tenant's images are pulled from that registry."""
    return queries.describe_registries([operations.save_registry(body, actor=actor)])[0]


@route("DELETE registries/{registry_id}", Scope.WORKLOADS_WRITE)
def delete_registry(actor: Actor, registry_id: str) -> None:
    """Delete a login."""
    operations.delete_registry(registry_id, actor=actor)
