"""The fleet as the map draws it: who holds each GPU, and in which colour."""

from collections import Counter
from dataclasses import dataclass
from statistics import fmean

from gpuaas.protocol.fleet import Booking, Device, Node
from tenants.models import Tenant

_HUES = 10  # as in tokens.css


@dataclass(frozen=True)
class Holder:
    slug: str
    name: str
    hue: int
    gpus: float


@dataclass(frozen=True)
class Tile:
    device: Device
    booking: Booking | None  # the largest, where several share the GPU
    holder: Holder | None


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
            slug: Holder(slug, name, place % _HUES, held_milli[slug] / 1000)
            for place, (slug, name) in enumerate(Tenant.objects.order_by("pk").values_list("slug", "name"))
            if slug in held_milli
        }
        self.gpus = len(devices)
        self.used_gpus = held_milli.total() / 1000
        self.ready_nodes = sum(node.state == "ready" for node in nodes)
        self.free_gpus = sum(
            device.present and not device.bookings for node in nodes if node.state == "ready" for device in node.devices
        )
        loads = [each.utilization_percent for each in devices if each.bookings and each.utilization_percent is not None]
        self.utilization_percent = fmean(loads) if loads else None
        self.simulated = any(node.simulated for node in nodes)

    def rows(self, node_ids: set[str]) -> list[Row]:
        return [
            Row(node, [self._tile(device) for device in node.devices if device.present or device.bookings])
            for node in self.nodes
            if node.id in node_ids
        ]

    def _tile(self, device: Device) -> Tile:
        booking = max(device.bookings, key=lambda each: each.gpu_milli, default=None)
        return Tile(device, booking, self.holders[booking.tenant] if booking else None)
