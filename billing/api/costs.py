from billing.queries import costs
from gpuaas.protocol import costs as wire
from gpuaas.protocol.tenants import Scope
from tenants.access import Actor
from tenants.rest.routes import Routes

route = Routes("Costs")


@route("GET costs", Scope.BILLING_READ, wire.Costs)
def get_costs(actor: Actor, query: wire.CostQuery) -> wire.Costs:
    """Read what a period cost, by day or month and by group."""
    return costs.explore(query, actor=actor)
