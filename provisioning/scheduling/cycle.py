"""The one applier of a pool: under the pool's lock it plans, rechecks what others may have changed, and commits."""

from collections.abc import Iterator
from dataclasses import asdict

from django.db import transaction

from billing.queries import funded
from gpuaas.protocol.workloads import State
from gpuaas.scheduler.placement import Slot
from gpuaas.scheduler.planning import Plan, plan
from gpuaas.scheduler.snapshot import WHOLE
from provisioning.fleet import link
from provisioning.fleet.models import Device
from provisioning.fleet.queries import lock_pool
from provisioning.scheduling import snapshots
from provisioning.workloads.models import Booking, Rank, Run, Workload, Workspace
from provisioning.workloads.operations import states
from tenants.queries import lock_tenants


@transaction.atomic
def run_cycle(pool_id: str) -> None:
    lock_pool(pool_id)
    if waiting := list(snapshots.queue_of(pool_id)):
        apply_plan(pool_id, plan(snapshots.take_snapshot(pool_id, waiting)), waiting)


def apply_plan(pool_id: str, decided: Plan, waiting: list[Workload]) -> None:
    waits = {workload_id: asdict(wait) for workload_id, wait in decided.waits.items()}
    changed = {each.pk: each for each in waiting if each.pk in decided.starts or each.wait != waits[each.pk]}
    if not changed:
        return
    # Limits and funds span pools, and a workload can be stopped or resized at any time.
    limits = {t.pk: t.limit_milli for t in lock_tenants({changed[each].tenant_id for each in decided.starts}).values()}
    locked = snapshots.queue_of(pool_id).filter(pk__in=changed).select_for_update(no_key=True).order_by("pk")
    current = {each.pk: each for each in locked if each.shape == changed[each.pk].shape}

    starting = list(_within_quota([current[each] for each in decided.starts if each in current], limits))
    _start(starting, decided.starts, limits)
    still_waiting = [each for each in current.values() if each.pk in waits]
    for workload in still_waiting:
        workload.wait = waits[workload.pk]
    Workload.objects.bulk_update(still_waiting, ["wait"], batch_size=500)
    states.announce(still_waiting)
    if len(starting) < len(decided.starts):
        link.wake_cycle(pool_id)


def _within_quota(workloads: list[Workload], limits: dict[str, int]) -> Iterator[Workload]:
    used, with_funds = snapshots.used_milli(Run.objects.filter(tenant__in=limits)), funded(limits)
    for workload in workloads:
        tenant_id = workload.tenant_id
        if tenant_id in with_funds and used[tenant_id] + workload.total_gpu_milli <= limits[tenant_id]:
            used[tenant_id] += workload.total_gpu_milli
            yield workload


def _start(workloads: list[Workload], places: dict[str, tuple[Slot, ...]], limits: dict[str, int]) -> None:
    node_ids = {slot.node for workload in workloads for slot in places[workload.pk]}
    devices = {(d.node_id, d.uuid): d for d in Device.objects.filter(node__in=node_ids).select_related("node")}
    runs, ranks, bookings, workspaces = [], [], [], []
    for workload in workloads:
        owned = {"tenant_id": workload.tenant_id}
        workload.run_count += 1
        run = Run(
            workload=workload,
            number=workload.run_count,
            gpu_milli=workload.total_gpu_milli,
            limit_milli=limits[workload.tenant_id],
            **owned,
        )
        runs.append(run)
        names = []
        for index, slot in enumerate(places[workload.pk]):
            sizes = {name: getattr(workload, name) for name in ("cpu_milli", "memory_mib", "disk_mib")}
            rank = Rank(run=run, index=index, node_id=slot.node, gpu_uuids=slot.devices, **sizes, **owned)
            ranks.append(rank)
            workspaces.append(Workspace(workload=workload, node_id=slot.node, rank_index=index, **owned))
            for device in (devices[slot.node, uuid] for uuid in slot.devices):
                share = {"gpu_milli": workload.gpu_milli, "memory_mib": device.memory_mib * workload.gpu_milli // WHOLE}
                bookings.append(Booking(rank=rank, device=device, **share, **owned))
            names.append(device.node.name)
            workload.simulated |= device.node.simulated
        states.change(workload, State.STARTING, f"Starting on {', '.join(names)}.")
    Run.objects.bulk_create(runs)
    Rank.objects.bulk_create(ranks)
    Booking.objects.bulk_create(bookings)
    Workspace.objects.bulk_create(workspaces, ignore_conflicts=True)
    Workload.objects.bulk_update(workloads, ["state", "reason", "wait", "run_count", "simulated"], batch_size=500)
    link.notify_nodes(node_ids)
    states.record(workloads)
