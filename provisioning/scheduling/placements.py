"""Turns a plan's starts into runs on named devices. Callers hold the locks of the pool, tenants and workloads."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from django.db.models import Exists, OuterRef

from gpuaas.protocol.workloads import State
from gpuaas.scheduler.model import WHOLE
from provisioning.fleet import link
from provisioning.fleet.models import Device
from provisioning.storage.operations.placing import place_volumes
from provisioning.workloads.models import Booking, Network, Rank, Run, Workload, Workspace
from provisioning.workloads.operations import states
from tenants.models import Tenant

Places = Mapping[str, Sequence[str]]  # by workload id: its nodes, by rank


def start(workloads: list[Workload], places: Places, tenants: Mapping[str, Tenant]) -> list[Workload]:
    """Returns those that it started: all whose every rank finds its devices free, and its storage."""
    picked = _pick_devices(workloads, places)
    started = place_volumes([each for each in workloads if each.pk in picked], places)
    if not started:
        return []
    runs, ranks, bookings, workspaces = [], [], [], []
    for workload in started:
        owned = {"tenant_id": workload.tenant_id}
        workload.run_count += 1
        run = Run(
            workload=workload,
            number=workload.run_count,
            gpu_milli=workload.total_gpu_milli,
            limit_milli=tenants[workload.tenant_id].limit_milli,
            **owned,
        )
        runs.append(run)
        sizes = {name: getattr(workload, name) for name in ("cpu_milli", "memory_mib", "disk_mib")}
        nodes = [devices[0].node for devices in picked[workload.pk]]
        for index, (node, devices) in enumerate(zip(nodes, picked[workload.pk], strict=True)):
            rank = Rank(run=run, index=index, node=node, gpu_uuids=[each.uuid for each in devices], **sizes, **owned)
            ranks.append(rank)
            workspaces.append(Workspace(workload=workload, node=node, rank_index=index, **owned))
            for device in devices:
                share = {"gpu_milli": workload.gpu_milli, "memory_mib": device.memory_mib * workload.gpu_milli // WHOLE}
                bookings.append(Booking(rank=rank, device=device, **share, **owned))
        workload.simulated |= any(node.simulated for node in nodes)
        states.change(workload, State.STARTING, f"Starting on {', '.join(node.name for node in nodes)}.")
    Run.objects.bulk_create(runs)
    Network.objects.bulk_create(Network(tenant_id=run.tenant_id, run=run) for run in runs if run.workload.nodes > 1)
    Rank.objects.bulk_create(ranks)
    Booking.objects.bulk_create(bookings)
    _move_workspaces(started, workspaces)
    changed = ["state", "reason", "wait", "forecast", "run_count", "simulated"]
    Workload.objects.bulk_update(started, changed, batch_size=500)
    link.notify_nodes(rank.node_id for rank in ranks)
    states.record(started)
    return started


def _pick_devices(workloads: list[Workload], places: Places) -> dict[str, list[list[Device]]]:
    free = _free_devices({node_id for workload in workloads for node_id in places[workload.pk]})
    picked = {}
    for workload in workloads:
        racks = [free[node_id, workload.gpu_type_id] for node_id in places[workload.pk]]
        if all(len(rack) >= workload.gpus for rack in racks):
            picked[workload.pk] = [[rack.pop(0) for _ in range(workload.gpus)] for rack in racks]
    return picked


def _free_devices(node_ids: Collection[str]) -> dict[tuple[str, str], list[Device]]:
    """By node and GPU type, lowest index first."""
    booked = Exists(Booking.objects.filter(device=OuterRef("pk")))
    free = defaultdict(list)
    for device in Device.objects.filter(~booked, node__in=node_ids, present=True).select_related("node"):
        free[device.node_id, device.gpu_type_id].append(device)
    return free


def _move_workspaces(workloads: list[Workload], workspaces: list[Workspace]) -> None:
    """Whatever the workloads had on other nodes is left behind, for those nodes to erase."""
    earlier = Workspace.objects.filter(workload__in=workloads)
    link.notify_nodes(earlier.values_list("node", flat=True))
    earlier.update(left_behind=True)
    Workspace.objects.bulk_create(
        workspaces,
        update_conflicts=True,
        unique_fields=["workload", "node"],
        update_fields=["rank_index", "left_behind"],
    )
