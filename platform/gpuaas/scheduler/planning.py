"""The policy: the tenant with the least use for its weight goes next, with its oldest request."""

import heapq
from collections import deque
from dataclasses import dataclass, field
from enum import StrEnum

from gpuaas.scheduler import placement
from gpuaas.scheduler.placement import Slot
from gpuaas.scheduler.snapshot import WHOLE, Request, Snapshot


class Cause(StrEnum):
    NO_FUNDS = "no_funds"
    LIMIT = "limit"
    GUARANTEED_TO_OTHERS = "guaranteed_to_others"
    NO_ROOM = "no_room"
    PINNED_NODE_FULL = "pinned_node_full"
    PINNED_NODE_CLOSED = "pinned_node_closed"


@dataclass(frozen=True, slots=True)
class Wait:
    cause: Cause
    figures: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Plan:
    starts: dict[str, tuple[Slot, ...]]
    waits: dict[str, Wait]  # every request that does not start


def plan(snapshot: Snapshot) -> Plan:
    cycle = _Cycle(snapshot)
    queues: dict[str, deque[tuple[int, Request]]] = {}
    for arrival, request in enumerate(snapshot.waiting):
        queues.setdefault(request.tenant, deque()).append((arrival, request))
    turns = sorted((cycle.claim(tenant), queue[0][0], tenant) for tenant, queue in queues.items())
    while turns:
        tenant = heapq.heappop(turns)[2]
        queue = queues[tenant]
        cycle.consider(queue.popleft()[1])
        if queue:
            heapq.heappush(turns, (cycle.claim(tenant), queue[0][0], tenant))
    return cycle.plan


class _Cycle:
    """The pool as it would be after the starts decided so far."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.plan = Plan({}, {})
        self.tenants = snapshot.tenants
        self.nodes = {node.id: node for node in snapshot.nodes}
        self.used = {name: tenant.used_milli for name, tenant in self.tenants.items()}
        devices = [device for node in snapshot.nodes for device in node.devices]
        capacity = WHOLE * len(devices)
        promised = max(capacity, sum(tenant.guarantee_milli for tenant in self.tenants.values()), 1)
        self.guarantees = {name: each.guarantee_milli * capacity // promised for name, each in self.tenants.items()}
        self.free_milli = sum(device.free_milli for device in devices)
        self.held_milli = sum(map(self.idle_guarantee, self.tenants))

    def idle_guarantee(self, tenant: str) -> int:
        return max(0, self.guarantees[tenant] - self.used[tenant])

    def claim(self, tenant: str) -> float:
        """Lower goes first. It is negative inside a guarantee."""
        return (self.used[tenant] - self.guarantees[tenant]) / self.tenants[tenant].weight

    def consider(self, request: Request) -> None:
        if wait := self.quota_wait(request):
            self.plan.waits[request.id] = wait
        elif (chosen := placement.choose_nodes(self.nodes, request)) is None:
            self.plan.waits[request.id] = self.room_wait(request)
        elif wait := self.guarantee_wait(request):
            self.plan.waits[request.id] = wait
        else:
            booked = [placement.book(node, request.shape) for node in chosen]
            self.nodes.update((rest.id, rest) for _, rest in booked)
            self.held_milli -= min(request.gpu_milli, self.idle_guarantee(request.tenant))
            self.free_milli -= request.gpu_milli
            self.used[request.tenant] += request.gpu_milli
            self.plan.starts[request.id] = tuple(slot for slot, _ in booked)

    def quota_wait(self, request: Request) -> Wait | None:
        tenant = self.tenants[request.tenant]
        used_milli = self.used[request.tenant] + tenant.used_elsewhere_milli
        if not tenant.funded:
            return Wait(Cause.NO_FUNDS)
        if used_milli + request.gpu_milli > tenant.limit_milli:
            return Wait(Cause.LIMIT, {"used_milli": used_milli, "limit_milli": tenant.limit_milli})
        return None

    def guarantee_wait(self, request: Request) -> Wait | None:
        """Work that cannot be evicted must leave other tenants' idle guarantees free."""
        own_milli = self.idle_guarantee(request.tenant)
        open_milli = own_milli + max(0, self.free_milli - self.held_milli)
        if request.gpu_milli > open_milli:
            return Wait(Cause.GUARANTEED_TO_OTHERS, {"open_milli": open_milli})
        return None

    def room_wait(self, request: Request) -> Wait:
        if any(node not in self.nodes for node in request.pinned):
            return Wait(Cause.PINNED_NODE_CLOSED)
        nodes = [self.nodes[each] for each in request.pinned] or self.nodes.values()
        most_free = max((len(placement.usable_devices(node, request.shape)) for node in nodes), default=0)
        return Wait(Cause.PINNED_NODE_FULL if request.pinned else Cause.NO_ROOM, {"most_free": most_free})
