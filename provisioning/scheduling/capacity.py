"""Reads nodes out of the database, in the scheduler's terms. It needs to see all tenants."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from datetime import timedelta

from django.conf import settings
from django.db.models import Count, QuerySet

from gpuaas.common import clock
from gpuaas.scheduler import model as pure
from provisioning.clouds.models import Rental
from provisioning.clouds.queries import zone_key
from provisioning.fleet.models import Device, Node
from provisioning.workloads.models import Booking, Rank

_QUIET = timedelta(seconds=10)


def empty_nodes(rows: QuerySet[Node]) -> list[pure.Node]:
    """A node that has missed a few heartbeats gets no new work, well before it counts as lost."""
    heard_since = clock.now() - max(_QUIET, 3 * settings.HEARTBEAT_MS * clock.MILLISECOND)
    gpus: dict[str, dict[str, int]] = defaultdict(dict)
    devices = Device.objects.filter(node__in=rows, present=True).order_by()
    for node_id, gpu_type, count in devices.values_list("node", "gpu_type").annotate(Count("pk")):
        gpus[node_id][gpu_type] = count
    found = list(rows.defer("warnings"))
    rentals = Rental.objects.filter(node__in=[node.pk for node in found if node.rented_micros_per_hour is not None])
    zones = {each: zone_key(account, zone) for each, account, zone in rentals.values_list("node", "account", "zone")}
    return [
        pure.Node(
            node.pk,
            gpus[node.pk],
            node.cpu_milli,
            node.memory_mib,
            node.disk_mib,
            node.dedicated_to_id,
            open=not (node.lost or node.cordoned) and node.last_seen_at >= heard_since,
            micros_per_hour=node.rented_micros_per_hour or 0,
            rented=node.rented_micros_per_hour is not None,
            spot=node.spot,
            zone=zones.get(node.pk, ""),
        )
        for node in found
    ]


def held_ranks(rows: QuerySet[Node]) -> QuerySet[Rank]:
    return Rank.objects.filter(node__in=rows, released=False).order_by()


def less_ranks(nodes: Iterable[pure.Node], ranks: QuerySet[Rank]) -> list[pure.Node]:
    """What the nodes have beside these ranks."""
    taken_gpus: dict[str, Counter[str]] = defaultdict(Counter)
    booked = Booking.objects.filter(rank__in=ranks, device__present=True)
    for node_id, gpu_type, count in booked.values_list("device__node", "device__gpu_type").annotate(Count("pk")):
        taken_gpus[node_id][gpu_type] = count
    left = {
        node.id: replace(node, gpus={name: count - taken_gpus[node.id][name] for name, count in node.gpus.items()})
        for node in nodes
    }
    for node_id, cpu_milli, memory_mib, disk_mib in ranks.values_list("node", "cpu_milli", "memory_mib", "disk_mib"):
        if node := left.get(node_id):
            left[node_id] = replace(
                node,
                cpu_milli=node.cpu_milli - cpu_milli,
                memory_mib=node.memory_mib - memory_mib,
                disk_mib=node.disk_mib - disk_mib,
            )
    return list(left.values())


def copies_that_fit(node: pure.Node, shape: pure.Shape) -> int:
    """How many of the shape's ranks."""
    has = node.gpus.get(shape.gpu_type, 0), node.cpu_milli, node.memory_mib, node.disk_mib
    needs = shape.gpus, shape.cpu_milli, shape.memory_mib, shape.disk_mib
    return max(0, min(amount // need for amount, need in zip(has, needs, strict=True) if need))
