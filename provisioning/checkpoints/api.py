from django.db.models import QuerySet

from gpuaas.protocol import workloads as wire
from gpuaas.protocol.tenants import Scope
from provisioning.checkpoints import queries
from provisioning.checkpoints.models import Checkpoint
from provisioning.workloads.queries import get_workload
from tenants.access import Actor
from tenants.rest.routes import Routes

route = Routes("Workloads")


@route.paged("GET workloads/{workload_id}/checkpoints", Scope.WORKLOADS_READ, wire.Checkpoint)
def list_checkpoints(actor: Actor, workload_id: str) -> QuerySet[Checkpoint]:
    """List a workload's saved checkpoints, newest first.

    The last two of each rank are kept, until the workload reaches a final state.
    """
    return queries.saved(get_workload(workload_id).pk)
