from django.db.models import QuerySet
from django.http import StreamingHttpResponse

from billing import exports, queries
from billing.models import Transfer, UsageRecord
from billing.operations import funds
from gpuaas.common.streaming import streamed
from gpuaas.protocol import billing as wire
from gpuaas.protocol.tenants import Scope
from tenants.access import Actor
from tenants.queries import tenant_named
from tenants.rest.routes import Routes

route = Routes("Billing")


@route("GET balance", Scope.BILLING_READ, wire.Balance)
def get_balance(actor: Actor) -> wire.Balance:
    """Read the balance, up to this millisecond."""
    return queries.balance(actor.tenant)


@route.paged("GET usage", Scope.BILLING_READ, wire.UsageRecord, queries.describe_usage, media_type="text/csv")
def list_usage(actor: Actor, query: wire.UsageFilter) -> QuerySet[UsageRecord] | StreamingHttpResponse:
    """List or export usage records."""
    records = queries.usage(query)
    if query.format == "json":
        return records
    headers = {"Content-Disposition": f'attachment; filename="usage-{actor.tenant.slug}.csv"'}
    return StreamingHttpResponse(streamed(exports.usage_csv(records)), "text/csv; charset=utf-8", headers=headers)


@route.paged("GET ledger", Scope.BILLING_READ, wire.Transfer)
def list_ledger(actor: Actor) -> QuerySet[Transfer]:
    """List the ledger's entries.

    Use is posted when it ends, and after each full hour while it lasts.
    """
    return queries.ledger()


@route.paged("GET operator/tenants/{slug}/ledger", Scope.OPERATOR_READ, wire.Transfer)
def list_tenant_ledger(actor: Actor, slug: str) -> QuerySet[Transfer]:
    """List a tenant's ledger entries."""
    return queries.ledger().filter(tenant=tenant_named(slug))


@route("POST operator/tenants/{slug}/credits", Scope.OPERATOR_WRITE, wire.Transfer, status=201)
def grant_credit(actor: Actor, slug: str, body: wire.Grant) -> Transfer:
    """Grant credit to a tenant."""
    return funds.grant_credit(tenant_named(slug), body, actor=actor)
