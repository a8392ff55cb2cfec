from django.db.models import QuerySet

from gpuaas.common.errors import named
from gpuaas.protocol import tenants as wire
from gpuaas.protocol.spec import WorkloadSpec
from gpuaas.protocol.tenants import Scope
from gpuaas.protocol.workloads import Quote
from provisioning.fleet.queries import pools
from provisioning.scheduling import queries
from tenants.access import Actor
from tenants.models import Tenant
from tenants.operations.quotas import change_quota
from tenants.queries import tenant_named
from tenants.rest.routes import Routes

route = Routes("Quotes and quota")
operator_route = Routes("Operator: tenants")


@route("POST quotes", Scope.WORKLOADS_READ, Quote)
def quote_workload(actor: Actor, body: WorkloadSpec) -> Quote:
    """Ask what a workload would cost, and whether it would start at once.

    Nothing is created.
    """
    return queries.quote(body, actor=actor)


@route("GET quota", Scope.BILLING_READ, wire.Quota)
def get_quota(actor: Actor) -> wire.Quota:
    """Read the tenant's quota, and how much of it is in use."""
    return queries.describe_quota(actor.tenant)


@operator_route.paged("GET operator/tenants", Scope.OPERATOR_READ, wire.TenantAccount, queries.describe_tenants)
def list_tenants(actor: Actor) -> QuerySet[Tenant]:
    """List tenants, with their quotas and balances."""
    return Tenant.objects.order_by("pk")


@operator_route("GET operator/tenants/{slug}", Scope.OPERATOR_READ, wire.TenantAccount)
def get_tenant(actor: Actor, slug: str) -> wire.TenantAccount:
    """Read a tenant."""
    return queries.describe_tenants([tenant_named(slug)])[0]


@operator_route("PATCH operator/tenants/{slug}/quota", Scope.OPERATOR_WRITE, wire.Quota)
def set_quota(actor: Actor, slug: str, body: wire.QuotaChange) -> wire.Quota:
    """Set a tenant's guarantee, limit or weight.

    Work that is running goes on, even above a lowered limit.
    """
    tenant = tenant_named(slug)
    named(pools(), "pool", body.pool)
    return queries.describe_quota(change_quota(tenant, body, actor=actor))
