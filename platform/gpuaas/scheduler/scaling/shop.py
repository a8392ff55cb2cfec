"""What may be ordered, and what it would really cost. It keeps count of what the caps and allowances leave."""

import math
from collections import Counter, defaultdict

from gpuaas.scheduler.policy import HOUR_S
from gpuaas.scheduler.scaling.arrivals import TICK_S
from gpuaas.scheduler.scaling.berths import Berth
from gpuaas.scheduler.scaling.memory import Memory
from gpuaas.scheduler.scaling.model import Listing, Market, Scaling

# What an interruption costs, in boots of an on-demand node: the boots paid for, and the work that stands still.
# Higher avoids restless zones, at a higher bill.
_INTERRUPTION_BOOTS = 4


class Shop:
    def __init__(self, market: Market, memory: Memory, now: float, scaling: Scaling) -> None:
        self.rentals, self.memory, self.now, self.scaling = market.rentals, memory, now, scaling
        self.nodes_left, self.micros_per_hour_left = market.nodes_left, market.micros_per_hour_left
        self.allowance_micros = dict(market.allowance_micros)
        self.ordered: list[Berth] = []
        self.listings: dict[str, list[Listing]] = defaultdict(list)  # by GPU type
        for listing in sorted(market.listings, key=lambda each: each.id):
            if (delivered := memory.as_delivered(listing, now)).gpus:
                self.listings[listing.gpu_type].append(delivered)
        self._spot_nodes = Counter(r.listing.zone for r in market.rentals if r.listing.spot and not r.leaving)
        self._usual: dict[str, Listing] = {}

    def usual(self, gpu_type: str) -> Listing:
        """The yardstick of a type that is listed or rented: its cheapest GPUs, on demand if there are such."""
        if gpu_type not in self._usual:
            known = self.listings[gpu_type] or [r.listing for r in self.rentals if r.listing.gpu_type == gpu_type]
            self._usual[gpu_type] = min(known, key=lambda each: (each.spot, each.micros_per_hour / each.gpus, each.id))
        return self._usual[gpu_type]

    def boot_s(self, gpu_type: str) -> float:
        return self.memory.boot_s(self.usual(gpu_type))

    def cost_per_hour(self, listing: Listing) -> float:
        """Its price, and that of its risk, which is higher in a zone that has more of the fleet: they go together."""
        if not listing.spot:
            return listing.micros_per_hour
        usual = self.usual(listing.gpu_type)
        loss_hours = _INTERRUPTION_BOOTS * self.memory.boot_s(usual) / HOUR_S
        loss_micros = loss_hours * listing.gpus * usual.micros_per_hour / usual.gpus
        crowding = 0.75 + 0.5 * self._spot_nodes[listing.zone] / (self._spot_nodes.total() + 1)
        risk = self.memory.record(listing).interruptions_per_hour(self.now - self.now % TICK_S)
        return listing.micros_per_hour + risk * crowding * loss_micros

    def is_resting(self, listing: Listing, *, for_gang: bool = False) -> bool:
        until = self.memory.record(listing).rests_until(for_gang=for_gang)
        if until > self.now:
            self.wake_at(until)
        return until > self.now

    def is_within_caps(self, listing: Listing, nodes: int = 1) -> bool:
        return nodes <= self.nodes_left and nodes * listing.micros_per_hour <= self.micros_per_hour_left

    def is_allowed(self, tenant: str, listing: Listing, nodes: int = 1) -> bool:
        return nodes * listing.micros_per_hour <= self.allowance_micros.get(tenant, math.inf)

    def is_open(self, listing: Listing) -> bool:
        return self.is_within_caps(listing) and not self.is_resting(listing)

    def order(self, listing: Listing, tenant: str | None = None) -> Berth:
        self.nodes_left -= 1
        self.micros_per_hour_left -= listing.micros_per_hour
        if tenant in self.allowance_micros:
            self.allowance_micros[tenant] -= listing.micros_per_hour
        self._spot_nodes[listing.zone] += listing.spot
        self.ordered.append(Berth.whole(listing))
        return self.ordered[-1]

    def wake_at(self, moment: float) -> None:
        self.scaling.wake_at = moment if self.scaling.wake_at is None else min(moment, self.scaling.wake_at)
