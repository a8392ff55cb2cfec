"""What finance reads off the books."""

from billing.queries import reports
from gpuaas.protocol import reports as wire
from gpuaas.protocol.tenants import Scope
from tenants.access import Actor, all_tenants, only
from tenants.queries import tenant_named
from tenants.rest.routes import Routes

route = Routes("Finance: reports")


@route("GET finance/summary", Scope.FINANCE_READ, wire.Summary)
def get_summary(actor: Actor, query: wire.SummaryFilter) -> wire.Summary:
    """Read revenue by month, receivables, liabilities and the trial balance, of all tenants or of one."""
    with only(tenant_named(query.tenant)) if query.tenant else all_tenants():
        return reports.summary(query.months)
