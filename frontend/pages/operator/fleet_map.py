"""The fleet as the map draws it: who holds each GPU, and in which colour."""

from collections import Counter
from dataclasses import dataclass
from statistics import fmean

from frontend.pages.operator.tiles import Holder, Tile, lay_out
from gpuaas.protocol.fleet import Node
from gpuaas.scheduler.model import WHOLE
from provisioning.workloads.models import Booking
from tenants.models import Tenant

_HUES = 10  # as in tokens.css


@dataclass(frozen=True)
class Row:
    node: Node
    tiles: list[Tile]

    @property
    def gpu_types(self) -> list[tuple[str, int]]:
        return Counter(tile.device.gpu_type for tile in self.tiles if tile.device.present).most_common()


class FleetMap:
    def __init__(self, nodes: list[Node]) -> None:
        self.nodes = sorted(nodes, key=lambda node: (node.pool, node.name))
        devices = [device for node in nodes for device in node.devices if device.present]
        held_milli: Counter[str] = Counter()
        for booking in (booking for node in nodes for device in node.devices for booking in device.bookings):
            held_milli[booking.tenant] += booking.gpu_milli
        # By a tenant's place among all tenants, so that its colour stays the same while others come and go.
        self.holders = {
            slug: Holder(slug, name, place % _HUES, held_milli[slug] / WHOLE)
            for place, (slug, name) in enumerate(Tenant.objects.order_by("pk").values_list("slug", "name"))
            if slug in held_milli
        }
        closed = set(Booking.objects.exclude(closed_for="").values_list("device__uuid", flat=True))
        self._rows = [self._row(node, closed) for node in self.nodes]
        tiles = [tile for row in self._rows for tile in row.tiles]
        self.gpus = len(devices)
        self.unfilled_gpus = sum(tile.unfilled_milli for tile in tiles) / WHOLE
        self.used_gpus = held_milli.total() / WHOLE + self.unfilled_gpus
        ready = [row for row in self._rows if row.node.state == "ready"]
        self.ready_nodes = len(ready)
        self.free_gpus = sum(tile.free_milli for row in ready for tile in row.tiles) / WHOLE
        self.stranded_gpus = sum(node.stranded_gpus for node in nodes)
        self.cordoned_gpus = sum(device.cordoned for device in devices)
        self.has_mig = any(device.mig_on for device in devices)
        loads = [each.utilization_percent for each in devices if each.bookings and each.utilization_percent is not None]
        self.utilization_percent = fmean(loads) if loads else None
        self.simulated = any(node.simulated for node in nodes)

    def rows(self, node_ids: set[str]) -> list[Row]:
        return [row for row in self._rows if row.node.id in node_ids]

    def _row(self, node: Node, closed: set[str]) -> Row:
        drawn = [device for device in node.devices if device.present or device.bookings]
        tiles = [lay_out(each, self.holders, is_closed=bool(each.bookings) and each.uuid in closed) for each in drawn]
        return Row(node, tiles)
