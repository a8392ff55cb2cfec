from gpuaas.protocol import sizing as wire
from gpuaas.protocol.tenants import Scope
from provisioning.profiles import queries
from provisioning.workloads.queries import get_workload
from tenants.access import Actor
from tenants.rest.routes import Routes

route = Routes("Profiles")


@route("GET workloads/{workload_id}/profile", Scope.WORKLOADS_READ, wire.Profile)
def read_profile(actor: Actor, workload_id: str) -> wire.Profile:
    """Read what a workload's runs have shown, with those of the tenant's workloads that are like it.

    Alike are those with the same kind, image, command and number of GPUs, and the same name but for its numbers.
    """
    return queries.describe_profile(get_workload(workload_id))
