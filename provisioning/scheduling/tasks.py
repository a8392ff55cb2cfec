from celery import shared_task

from gpuaas.protocol.workloads import State
from provisioning.fleet.link import wake_cycle
from provisioning.scheduling import cycle
from provisioning.workloads.models import Workload
from tenants.access import all_tenants


@shared_task
def run_cycle(pool_id: str) -> None:
    with all_tenants():
        cycle.run_cycle(pool_id)


@shared_task
def sweep() -> None:
    """Finds the work whose wake-up was lost, and that which a new quota or new funds have freed."""
    with all_tenants():
        for pool_id in Workload.objects.filter(state=State.QUEUED).values_list("pool", flat=True).distinct():
            wake_cycle(pool_id)
