"""How busy a pool's GPUs are. It asks Redis, so it comes before the cycle's transaction."""

from gpuaas.protocol.workloads import WAITING
from provisioning.fleet import readings
from provisioning.fleet.queries import nodes, pools
from provisioning.scheduling.capacity import Loads
from provisioning.workloads.models import Run, Workload


def live_loads(pool_id: str) -> Loads:
    """It is empty when no decision would go by it."""
    wanted = (
        pools().filter(pk=pool_id, placement="spread"),
        Run.objects.filter(workload__pool=pool_id, ended_at=None, crowded=True),
        Workload.objects.filter(pool=pool_id, state__in=WAITING).exclude(crowded_off=""),
    )
    if not any(each.exists() for each in wanted):
        return {}
    node_ids = list(nodes().filter(pool=pool_id).values_list("pk", flat=True))
    latest = readings.latest(node_ids) if node_ids else {}
    known = {gpu: each.utilization_percent for gpu, each in latest.items() if each.utilization_percent is not None}
    return {gpu: min(1, percent / 100) for gpu, percent in known.items()}
