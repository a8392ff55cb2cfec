"""Which nodes and devices a request gets."""

from dataclasses import dataclass, replace

from gpuaas.scheduler.snapshot import Device, Node, Request, Shape


@dataclass(frozen=True, slots=True)
class Slot:
    """One rank's place."""

    node: str
    devices: tuple[str, ...]


def usable_devices(node: Node, shape: Shape) -> list[Device]:
    return [each for each in node.devices if each.gpu_type == shape.gpu_type and each.free_milli >= shape.gpu_milli]


def copies_that_fit(node: Node, shape: Shape) -> int:
    needs = [
        (len(usable_devices(node, shape)), shape.gpus),
        (node.free_cpu_milli, shape.cpu_milli),
        (node.free_memory_mib, shape.memory_mib),
        (node.free_disk_mib, shape.disk_mib),
    ]
    return max(0, min(free // need for free, need in needs if need))


def choose_nodes(nodes: dict[str, Node], request: Request) -> list[Node] | None:
    """The fullest nodes that fit, which keeps the emptiest whole for large requests."""
    candidates = [nodes[each] for each in request.pinned if each in nodes] if request.pinned else nodes.values()
    fitting = [node for node in candidates if copies_that_fit(node, request.shape)]
    if not request.pinned:
        fitting.sort(key=lambda node: (len(usable_devices(node, request.shape)), node.id))
    return fitting[: request.nodes] if len(fitting) >= request.nodes else None


def book(node: Node, shape: Shape) -> tuple[Slot, Node]:
    """The slot, and what is left of the node."""
    taken = tuple(each.id for each in usable_devices(node, shape)[: shape.gpus])
    devices = (
        replace(each, free_milli=each.free_milli - shape.gpu_milli) if each.id in taken else each
        for each in node.devices
    )
    return Slot(node.id, taken), Node(
        node.id,
        tuple(devices),
        node.free_cpu_milli - shape.cpu_milli,
        node.free_memory_mib - shape.memory_mib,
        node.free_disk_mib - shape.disk_mib,
    )
