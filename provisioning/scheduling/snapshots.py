"""Reads a pool out of the database, in the scheduler's terms. It needs to see all tenants."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import timedelta

from django.conf import settings
from django.db.models import Exists, OuterRef, QuerySet, Sum

from billing.queries import funded
from gpuaas.common import clock
from gpuaas.protocol.workloads import State
from gpuaas.scheduler import snapshot as pure
from provisioning.fleet.models import Device, Node
from provisioning.fleet.queries import nodes
from provisioning.workloads.models import Booking, Rank, Run, Workload, Workspace
from tenants.models import Guarantee, Tenant

_QUIET = timedelta(seconds=10)


def take_snapshot(pool_id: str, waiting: Sequence[Workload]) -> pure.Snapshot:
    homes = defaultdict(list)
    workspaces = Workspace.objects.filter(workload__pool=pool_id, workload__state=State.QUEUED).order_by("rank_index")
    for workload_id, node_id in workspaces.values_list("workload", "node"):
        homes[workload_id].append(node_id)
    requests = (pure.Request(w.pk, w.tenant_id, w.shape, w.nodes, tuple(homes[w.pk])) for w in waiting)
    return pure.Snapshot(
        nodes=free_room(nodes_in_service().filter(pool=pool_id)),
        tenants=_tenants(pool_id, {workload.tenant_id for workload in waiting}),
        waiting=tuple(requests),
    )


def queue_of(pool_id: str) -> QuerySet[Workload]:
    """Without workloads whose last run may still be alive on a node in service: two would share one workspace."""
    lingering = Rank.objects.filter(run__workload=OuterRef("pk"), released=False, node__lost=False)
    queued = Workload.objects.filter(~Exists(lingering), pool=pool_id, state=State.QUEUED)
    return queued.defer("env", "command", "labels").order_by("queued_at", "pk")


def nodes_in_service() -> QuerySet[Node]:
    """A node that has missed a few heartbeats gets no new work, well before it counts as lost."""
    heard_since = clock.now() - max(_QUIET, 3 * settings.HEARTBEAT_MS * clock.MILLISECOND)
    return nodes().filter(lost=False, cordoned=False, last_seen_at__gte=heard_since)


def free_room(rows: QuerySet[Node]) -> tuple[pure.Node, ...]:
    booked = dict(Booking.objects.filter(device__node__in=rows).values_list("device").annotate(Sum("gpu_milli")))
    devices = defaultdict(list)
    for pk, node_id, uuid, gpu_type in Device.objects.filter(node__in=rows, present=True).values_list(
        "pk", "node", "uuid", "gpu_type"
    ):
        devices[node_id].append(pure.Device(uuid, gpu_type, pure.WHOLE - booked.get(pk, 0)))
    sizes = ("cpu_milli", "memory_mib", "disk_mib")
    held_ranks = Rank.objects.filter(node__in=rows, released=False).order_by()
    held = {node_id: sums for node_id, *sums in held_ranks.values_list("node").annotate(*map(Sum, sizes))}
    return tuple(
        pure.Node(
            node_id,
            tuple(devices[node_id]),
            *(total - taken for total, taken in zip(totals, held.get(node_id, (0, 0, 0)), strict=True)),
        )
        for node_id, *totals in rows.values_list("pk", *sizes)
    )


def used_milli(runs: QuerySet[Run]) -> dict[str, int]:
    """By tenant id."""
    return defaultdict(int, runs.filter(ended_at=None).values_list("tenant").annotate(Sum("gpu_milli")))


def _tenants(pool_id: str, waiting: Collection[str]) -> dict[str, pure.Tenant]:
    guarantees = dict(Guarantee.objects.filter(pool=pool_id).values_list("tenant", "gpu_milli"))
    here, anywhere = used_milli(Run.objects.filter(workload__pool=pool_id)), used_milli(Run.objects.all())
    with_funds = funded(waiting)
    return {
        tenant.pk: pure.Tenant(
            limit_milli=tenant.limit_milli,
            guarantee_milli=guarantees.get(tenant.pk, 0),
            weight=tenant.weight,
            used_milli=here[tenant.pk],
            used_elsewhere_milli=anywhere[tenant.pk] - here[tenant.pk],
            funded=tenant.pk in with_funds,
        )
        for tenant in Tenant.objects.filter(pk__in={*waiting, *guarantees})
    }
