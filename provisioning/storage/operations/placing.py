"""Rechecks a plan's starts against storage, and gives volumes their nodes. Callers hold the pool's lock."""

from collections.abc import Mapping, Sequence

from gpuaas.common.errors import Invalid
from provisioning.fleet.models import Node
from provisioning.storage.link import announce
from provisioning.storage.models import Volume
from provisioning.storage.needs import Holdings, Needs, names_storage
from provisioning.storage.queries import free_mib
from provisioning.workloads.models import Workload


def place_volumes(workloads: list[Workload], places: Mapping[str, Sequence[str]]) -> list[Workload]:
    """Returns those that may start. Of two that would take one volume to different nodes, it is the first."""
    if not (with_storage := [each for each in workloads if names_storage(each)]):
        return workloads
    # Another pool's cycle may be placing the same volume, or its owner growing it.
    unplaced = [each.pk for each in Holdings(with_storage).volumes.values() if not each.placed]
    list(Volume.objects.filter(pk__in=unplaced).select_for_update(no_key=True).order_by("pk"))
    holdings = Holdings(with_storage)
    nodes = Node.objects.in_bulk({places[each.pk][0] for each in with_storage})
    room_mib, refused = free_mib(nodes.keys()), set()
    for workload in with_storage:
        node = nodes[places[workload.pk][0]]
        if needs := _needs_met(holdings, workload, node, room_mib[node.pk]):
            room_mib[node.pk] -= needs.room_mib
            _place(holdings.volumes_of(workload), node)
        else:
            refused.add(workload.pk)
    return [each for each in workloads if each.pk not in refused]


def _needs_met(holdings: Holdings, workload: Workload, node: Node, room_mib: int) -> Needs | None:
    try:
        needs = holdings.needs_of(workload)
    except Invalid:
        return None
    is_leaving = bool(needs.homeless) and node.cordoned  # this very cycle may have decided to give it back
    is_home = needs.pin is None or needs.pin.node == node
    return needs if is_home and needs.suit(node, room_mib) and not is_leaving else None


def _place(volumes: list[Volume], node: Node) -> None:
    for volume in volumes:
        if not volume.placed:
            volume.placed, volume.node = True, None if volume.type.shared else node
            volume.save(update_fields=["placed", "node"])
            announce(volume.tenant_id)
