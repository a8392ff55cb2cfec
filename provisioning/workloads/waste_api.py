from gpuaas.protocol import costs as wire
from gpuaas.protocol.tenants import Scope
from provisioning.workloads import waste
from tenants.access import Actor
from tenants.rest.routes import Routes

route = Routes("Costs")


@route("GET waste", Scope.BILLING_READ, wire.Waste)
def get_waste(actor: Actor, query: wire.Period) -> wire.Waste:
    """Compare the GPU time that was allocated with the time that was busy, for at most 366 days."""
    return waste.report(query, actor=actor)
