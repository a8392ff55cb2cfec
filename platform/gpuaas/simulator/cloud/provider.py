"""The simulated cloud. It keeps its spot capacity to itself, and tells only of refusals and notices."""

import math
from bisect import bisect_right
from collections.abc import Mapping

from gpuaas.scheduler.scaling.model import Listing
from gpuaas.simulator.cloud.scenario import NOTICE_S, Lease, Steps


class Provider:
    def __init__(self, capacity: Mapping[str, Steps]) -> None:
        self.capacity = capacity
        self.leases: list[Lease] = []
        self.held: dict[str, Lease] = {}  # by node, oldest first
        self.taken_at: dict[str, int] = {}  # by node under notice
        steps = ((at, zone, nodes) for zone, steps in capacity.items() for at, nodes in steps)
        self._unannounced = sorted(steps, reverse=True)

    @property
    def next_change_s(self) -> float:
        return self._unannounced[-1][0] - NOTICE_S if self._unannounced else math.inf

    def launch(self, listing: Listing, now: int) -> Lease | None:
        """None if it is refused, which it is too if it would be taken back with less than a full notice."""
        if listing.spot and len(self._spot_in(listing.zone)) >= self._least_nodes(listing.zone, now):
            return None
        lease = Lease(f"rented-{len(self.leases) + 1:06}", listing, now)
        self.leases.append(lease)
        self.held[lease.node] = lease
        return lease

    def end(self, node: str, now: int) -> None:
        self.held.pop(node).end_s = now
        self.taken_at.pop(node, None)

    def notices(self, now: int) -> list[Lease]:
        """The nodes that are newly to be taken back: the youngest of their zone, whatever they run."""
        noticed = []
        while self.next_change_s <= now:
            at_s, zone, nodes = self._unannounced.pop()
            for lease in [each for each in self._spot_in(zone) if each.node not in self.taken_at][nodes:]:
                self.taken_at[lease.node], lease.interrupted = at_s, True
                noticed.append(lease)
        return noticed

    def _spot_in(self, zone: str) -> list[Lease]:
        return [each for each in self.held.values() if each.listing.spot and each.listing.zone == zone]

    def _least_nodes(self, zone: str, now: int) -> int:
        steps = self.capacity.get(zone, ())
        first, last = (bisect_right(steps, (at_s, math.inf)) for at_s in (now, now + NOTICE_S))
        return min(nodes for _, nodes in steps[first - 1 : last]) if first else 0
