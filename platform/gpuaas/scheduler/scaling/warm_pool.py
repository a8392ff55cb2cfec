"""Spare GPUs for work that has yet to arrive. A node is worth having if the waits that it saves outweigh its price."""

from collections.abc import Sequence

from gpuaas.scheduler.scaling.berths import Berth
from gpuaas.scheduler.scaling.forecast import Forecast
from gpuaas.scheduler.scaling.model import Listing
from gpuaas.scheduler.scaling.shop import Shop

# At the middle eagerness, a wanted GPU is worth this many times its on-demand price. At the highest, the square.
_WORTH = 36
# A node is ordered only if it is worth this many times its cost, and kept while it is worth its cost. Lower follows the
# forecast more closely, and pays for more boots.
_ORDER_MARGIN = 1.3


class WarmPool:
    """Of one GPU type."""

    def __init__(
        self, shop: Shop, gpu_type: str, berths: list[Berth], forecasts: Sequence[Forecast], eagerness: float
    ) -> None:
        """Firm work's forecast comes first."""
        self.shop, self.gpu_type, self.berths = shop, gpu_type, berths
        usual = shop.usual(gpu_type)
        self._micros_per_used_gpu: float = _WORTH ** (2 * eagerness) * usual.micros_per_hour / usual.gpus
        self._forecasts = [each for each in forecasts if each.soon] if eagerness else []

    def top_up(self) -> None:
        shop = self.shop
        while self._forecasts:
            gains = [
                (worth / cost, -each.gpus, each.id, each)
                for each in shop.listings[self.gpu_type]
                if (worth := self._worth(Berth.whole(each), is_there=False))
                if worth > _ORDER_MARGIN * (cost := max(1, shop.cost_per_hour(each))) and shop.is_open(each)
            ]
            if not gains:
                return
            self.berths.append(shop.order(max(gains)[-1]))

    def keeps(self, berth: Berth, listing: Listing) -> bool:
        """Whether an empty node is worth its price."""
        return self._worth(berth, is_there=True) > listing.micros_per_hour

    def is_short(self) -> bool:
        """Whether it would order even on demand."""
        usual = self.shop.usual(self.gpu_type)
        return self._worth(Berth.whole(usual), is_there=False) > _ORDER_MARGIN * usual.micros_per_hour

    def _worth(self, berth: Berth, *, is_there: bool) -> float:
        """By the hour, on top of all other berths. Firm work has the first call on those that are not spot."""
        used_gpus = taken_gpus = 0.0
        for each in self._forecasts:
            chances = each.soon if is_there else each.later
            if berth.has_room(each.shape) and (each.preemptible or not berth.is_spot):
                spare_gpus = sum(
                    other.gpus
                    for other in self.berths
                    if other is not berth and other.has_room(each.shape) and (each.preemptible or not other.is_spot)
                )
                first = max(0, round(spare_gpus - taken_gpus))
                used_gpus += sum(chances[first : first + berth.gpus])
            taken_gpus += sum(chances)
        return min(used_gpus, berth.gpus) * self._micros_per_used_gpu
