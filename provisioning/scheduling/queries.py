"""What is free, what is used, and what a launch would get."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict

from django.conf import settings

from billing.operations.funds import require_funds
from billing.queries import balances
from gpuaas.protocol import catalog, tenants
from gpuaas.protocol.spec import WorkloadSpec
from gpuaas.protocol.workloads import Quote
from gpuaas.scheduler import snapshot as pure
from gpuaas.scheduler.placement import copies_that_fit
from gpuaas.scheduler.planning import plan
from provisioning.catalog.models import Offer
from provisioning.fleet.queries import nodes
from provisioning.scheduling import snapshots
from provisioning.workloads.admission import draft_workload
from provisioning.workloads.models import Run
from provisioning.workloads.waits import explain_wait
from tenants.access import Actor, all_tenants
from tenants.models import Guarantee, Tenant


def describe_offers(offers: Iterable[Offer]) -> list[catalog.Offer]:
    with all_tenants():
        room = snapshots.free_room(snapshots.nodes_in_service())
    fleet = list(nodes().prefetch_related("devices"))
    empty = [
        pure.Node(
            node.pk,
            tuple(pure.Device(each.uuid, each.gpu_type_id) for each in node.devices.all() if each.present),
            node.cpu_milli,
            node.memory_mib,
            node.disk_mib,
        )
        for node in fleet
    ]
    simulated = {device.gpu_type_id for node in fleet if node.simulated for device in node.devices.all()}
    return [
        catalog.Offer.model_validate(
            {
                **vars(offer),
                "gpu_type": offer.gpu_type_id,
                "gpu_memory_mib": offer.gpu_type.memory_mib * offer.gpu_milli // pure.WHOLE,
                "available": sum(copies_that_fit(node, offer.shape(1)) for node in room),
                "most_per_node": max((copies_that_fit(node, offer.shape(1)) for node in empty), default=0),
                "simulated": offer.gpu_type_id in simulated,
            }
        )
        for offer in offers
    ]


def quote(spec: WorkloadSpec, *, actor: Actor) -> Quote:
    """Plans the pool as if the workload had joined its queue. It refuses whatever a launch would."""
    workload = draft_workload(spec, actor=actor)
    require_funds(actor.tenant)
    with all_tenants():
        snapshot = snapshots.take_snapshot(workload.pool_id, [*snapshots.queue_of(workload.pool_id), workload])
    wait = plan(snapshot).waits.get(workload.pk)
    workload.wait = wait and asdict(wait)
    return Quote(
        offer=workload.offer_id,
        gpus=workload.gpus,
        nodes=workload.nodes,
        pool=workload.pool_id,
        price_micros_per_hour=workload.price_micros_per_hour,
        total_micros_per_hour=workload.price_micros_per_hour * workload.gpus * workload.nodes,
        currency=settings.CURRENCY,
        starts_now=wait is None,
        reason=explain_wait(workload) if wait else "",
    )


def describe_quota(tenant: Tenant) -> tenants.Quota:
    return _quotas([tenant])[tenant.pk]


def describe_tenants(rows: Iterable[Tenant]) -> list[tenants.TenantAccount]:
    rows = list(rows)
    quotas, funds = _quotas(rows), balances([tenant.pk for tenant in rows])
    return [
        tenants.TenantAccount.model_validate({**vars(each), **dict(funds[each.pk]), "quota": quotas[each.pk]})
        for each in rows
    ]


def _quotas(rows: list[Tenant]) -> dict[str, tenants.Quota]:
    used = snapshots.used_milli(Run.objects.filter(tenant__in=rows))
    by_pool: dict[str, dict[str, int]] = defaultdict(dict)
    for guarantee in Guarantee.objects.filter(tenant__in=rows, gpu_milli__gt=0):
        by_pool[guarantee.tenant_id][guarantee.pool] = guarantee.gpu_milli
    return {
        tenant.pk: tenants.Quota(
            guarantee_gpus=sum(by_pool[tenant.pk].values()) / 1000,
            guarantee_gpus_by_pool={pool: milli / 1000 for pool, milli in by_pool[tenant.pk].items()},
            limit_gpus=tenant.limit_milli / 1000,
            weight=tenant.weight,
            used_gpus=used[tenant.pk] / 1000,
        )
        for tenant in rows
    }
