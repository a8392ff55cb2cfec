from django.db.models import QuerySet

from gpuaas.protocol import tenants as wire
from gpuaas.protocol.tenants import Scope
from tenants import queries
from tenants.access import Actor
from tenants.models import ApiKey
from tenants.operations import keys
from tenants.rest.routes import Routes

route = Routes("API keys")


@route.paged("GET operator/keys", Scope.OPERATOR_READ, wire.ApiKey)
@route.paged("GET keys", Scope.KEYS_READ, wire.ApiKey)
def list_keys(actor: Actor) -> QuerySet[ApiKey]:
    """List API keys.

    Admins see all of the tenant's keys, and operators those of all operators and finance staff. Others see their own.
    """
    return queries.visible_keys(actor)


@route("POST operator/keys", Scope.OPERATOR_WRITE, wire.NewApiKey, status=201)
@route("POST keys", Scope.KEYS_WRITE, wire.NewApiKey, status=201)
def create_key(actor: Actor, body: wire.ApiKeyDraft) -> dict[str, object]:
    """Make an API key.

    It acts as you, with no more than your role allows at the time of each call.
    """
    return _with_secret(*keys.create_key(body, actor=actor))


@route("DELETE operator/keys/{key_id}", Scope.OPERATOR_WRITE, wire.ApiKey)
@route("DELETE keys/{key_id}", Scope.KEYS_WRITE, wire.ApiKey)
def revoke_key(actor: Actor, key_id: str) -> ApiKey:
    """Revoke an API key."""
    return keys.revoke_key(key_id, actor=actor)


@route.paged("GET finance/keys", Scope.FINANCE_READ, wire.ApiKey)
def list_finance_keys(actor: Actor) -> QuerySet[ApiKey]:
    """List your finance keys."""
    return queries.finance_keys(actor)


@route("POST finance/keys", Scope.FINANCE_WRITE, wire.NewApiKey, status=201)
def create_finance_key(actor: Actor, body: wire.ApiKeyDraft) -> dict[str, object]:
    """Make a key for the routes under `finance/`, and for no others."""
    return _with_secret(*keys.create_finance_key(body, actor=actor))


@route("DELETE finance/keys/{key_id}", Scope.FINANCE_WRITE, wire.ApiKey)
def revoke_finance_key(actor: Actor, key_id: str) -> ApiKey:
    """Revoke one of your finance keys."""
    return keys.revoke_finance_key(key_id, actor=actor)


def _with_secret(key: ApiKey, token: str) -> dict[str, object]:
    return {**dict(wire.ApiKey.model_validate(key)), "key": token}
