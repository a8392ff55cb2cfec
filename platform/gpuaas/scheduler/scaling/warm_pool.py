"""Spare GPUs for work that has yet to arrive. A node is worth having if the waits that it saves outweigh its price."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gpuaas.scheduler.model import Request, Shape
from gpuaas.scheduler.scaling.arrivals import TICK_S
from gpuaas.scheduler.scaling.berths import Berth
from gpuaas.scheduler.scaling.endings import freed_chances
from gpuaas.scheduler.scaling.model import Listing
from gpuaas.scheduler.scaling.shop import Shop
from gpuaas.scheduler.snapshot import Snapshot

# At the middle eagerness, a GPU's wait is worth this many times its on-demand price, and at the highest its square.
_WAIT_WORTH = 6
# A node is ordered only if it is worth this many times its cost, and kept while it is worth its cost. Lower follows the
# forecast more closely, and pays for more boots.
_ORDER_MARGIN = 2
# Ends are counted on only within this part of a boot: work that arrives before them still waits.
_ENDS_PART_OF_BOOT = 0.6


@dataclass
class _Forecast:
    """Of the preemptible work of one type, or of the rest."""

    preemptible: bool
    shape: Shape
    at_least: list[float]  # the chance that it wants 1, 2, 3... GPUs more than it holds now

    def used_gpus(self, spare_gpus: float, more_gpus: int) -> float:
        """Of GPUs that come on top of those that are spare."""
        first = max(0, round(spare_gpus))
        return sum(self.at_least[first : first + more_gpus])


class WarmPool:
    """Of one GPU type."""

    def __init__(self, shop: Shop, gpu_type: str, berths: list[Berth], eagerness: float) -> None:
        self.shop, self.gpu_type, self.berths = shop, gpu_type, berths
        usual = shop.usual(gpu_type)
        self._micros_per_used_gpu = (_WAIT_WORTH + 1) ** (2 * eagerness) * usual.micros_per_hour / usual.gpus
        self._is_eager = eagerness > 0
        self._forecasts: list[_Forecast] = []
        self._spoken_for_gpus = 0

    def forecast(self, snapshot: Snapshot, work: Sequence[tuple[Request, float]], unhoused_gpus: int) -> float:
        """`work` holds GPUs, or will take some that come free. Returns the expected change in demand."""
        shop, change_gpus = self.shop, 0.0
        boot_s, self._spoken_for_gpus = shop.boot_s(self.gpu_type), unhoused_gpus
        for preemptible in (False, True):
            if not (arrivals := shop.memory.arrivals.get((self.gpu_type, preemptible))):
                continue
            arrivals.lead_s = min(max(boot_s, TICK_S), 30 * TICK_S)
            if len(new := arrivals.chances(shop.now)) == 1:
                if at := arrivals.next_pattern_at(shop.now):
                    shop.wake_at(at)
                continue
            shop.wake_at(shop.now - shop.now % TICK_S + TICK_S)
            own = (each for each in work if each[0].preemptible == preemptible)
            freed = freed_chances(snapshot, own, _ENDS_PART_OF_BOOT * boot_s)
            change = np.convolve(new, freed[::-1])
            change_gpus += float(change @ np.arange(len(change))) - (len(freed) - 1)
            at_least = change[::-1].cumsum()[::-1][len(freed) :].tolist()
            if self._is_eager:
                self._forecasts.append(_Forecast(preemptible, arrivals.usual_shape, at_least))
        return change_gpus

    def top_up(self) -> None:
        shop = self.shop
        while self._forecasts:
            gains = [
                (worth / cost, -each.gpus, each.id, each)
                for each in shop.listings[self.gpu_type]
                if (worth := self._worth(Berth.whole(each)))
                > _ORDER_MARGIN * (cost := max(1, shop.cost_per_hour(each)))
                if shop.is_open(each)
            ]
            if not gains:
                return
            self.berths.append(shop.order(max(gains)[-1]))

    def keeps(self, berth: Berth, listing: Listing) -> bool:
        """Whether an empty node is worth its price."""
        return self._worth(berth) > listing.micros_per_hour

    def is_short(self) -> bool:
        """Whether it would order even on demand."""
        usual = self.shop.usual(self.gpu_type)
        return self._worth(Berth.whole(usual)) > _ORDER_MARGIN * usual.micros_per_hour

    def _worth(self, berth: Berth) -> float:
        """By the hour, on top of all other berths. Firm work has the first call on those that are not spot."""
        used_gpus, taken_gpus = 0.0, float(self._spoken_for_gpus)
        for each in self._forecasts:
            if berth.has_room(each.shape) and (each.preemptible or not berth.is_spot):
                spare_gpus = sum(
                    other.gpus
                    for other in self.berths
                    if other is not berth and other.has_room(each.shape) and (each.preemptible or not other.is_spot)
                )
                used_gpus += each.used_gpus(spare_gpus - taken_gpus, berth.gpus)
            taken_gpus += sum(each.at_least)
        return min(used_gpus, berth.gpus) * self._micros_per_used_gpu
