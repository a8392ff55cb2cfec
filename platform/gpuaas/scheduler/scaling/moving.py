"""Empties costly nodes into cheaper room, and orders that room if it is to be had."""

from collections.abc import Callable, Sequence

from gpuaas.scheduler.model import Request
from gpuaas.scheduler.scaling.arrivals import TICK_S
from gpuaas.scheduler.scaling.berths import Berth, runs_on
from gpuaas.scheduler.scaling.housing import hardest_first
from gpuaas.scheduler.scaling.model import Listing, Rental
from gpuaas.scheduler.scaling.warm_pool import WarmPool
from gpuaas.scheduler.snapshot import Snapshot

# A move must be expected to save this long of the node's GPUs on demand. Lower saves more, and restarts more work.
_LEAST_SAVING_S = 600
# No run is moved sooner, so that it gets some work done between restarts.
_SETTLED_S = 300
# A new node must cost less than this part of the one that it replaces. Higher chases smaller differences.
_CHEAPER = 0.85
# No work is moved to a spot node until it has been held for this long for each interruption an hour that is expected of
# it. Longer saves restarts, and pays for two nodes meanwhile.
_TRIAL_S_PER_RISK, _LONGEST_TRIAL_S = 5000, 1260


class Moving:
    """Of one GPU type."""

    def __init__(self, snapshot: Snapshot, warm: WarmPool, rentals: Sequence[Rental]) -> None:
        self.snapshot, self.warm, self.shop, self.berths = snapshot, warm, warm.shop, warm.berths
        self._runs = {each.id: runs_on(snapshot, each) for each in rentals if not (each.leaving or each.kept)}
        self._staying = [each for each in rentals if self._runs.get(each.id)]
        self._staying.sort(key=lambda each: (-each.listing.micros_per_hour / each.listing.gpus, each.id))
        self._lasts_s: dict[str, float] = {}

    def into_coming(self) -> None:
        """Keeps the booting nodes that were ordered for a move."""
        if any(each.rental and not each.is_up and not each.claims for each in self.berths):
            self._staying = [each for each in self._staying if not self._rehouse(each, _is_booting)]

    def into_free(self, *, at_once: bool) -> None:
        """Unless `at_once`, the room is only kept, as it is on a spot node that has yet to show that it will stay."""
        for is_home, moves in ((self._is_proven, at_once), (_is_up, False)):
            for rental in list(self._staying) if any(each.gpus and is_home(each) for each in self.berths) else ():
                if self._rehouse(rental, is_home):
                    self._staying.remove(rental)
                    self.shop.scaling.vacates += [rental.id] * moves

    def order_cheaper(self) -> None:
        shop = self.shop
        dearest = max((each.listing.micros_per_hour for each in self._staying), default=0)
        offered = [each for each in shop.listings[self.warm.gpu_type] if each.micros_per_hour < _CHEAPER * dearest]
        offered = [each for each in offered if shop.is_open(each)]
        for rental in self._staying if offered else ():
            cheaper = [each for each in offered if each.micros_per_hour < _CHEAPER * rental.listing.micros_per_hour]
            if not cheaper or not (requests := self._movable(rental, 1, shop.boot_s(self.warm.gpu_type))):
                continue
            able = [each for each in cheaper if _holds(each, requests) and shop.is_within_caps(each)]
            best = min(able, key=shop.cost_per_hour, default=None)
            if best is None or (part := shop.cost_per_hour(best) / shop.cost_per_hour(rental.listing)) >= _CHEAPER:
                continue
            if self._movable(rental, 1 - part, shop.memory.boot_s(best)):
                shop.order(best)

    def _is_proven(self, berth: Berth) -> bool:
        """In a restless zone, the capacity that has only just come is the first to go."""
        if not (berth.is_up and berth.is_spot and berth.rental):
            return berth.is_up
        tick_at = self.shop.now - self.shop.now % TICK_S
        risk = self.shop.memory.record(berth.rental.listing).interruptions_per_hour(tick_at)
        return tick_at - berth.rental.ordered_at >= min(_LONGEST_TRIAL_S, risk * _TRIAL_S_PER_RISK)

    def _rehouse(self, rental: Rental, among: Callable[[Berth], bool]) -> bool:
        """Claims room for all of its work, if the warm pool can spare that."""
        listing, own = rental.listing, next((each for each in self.berths if each.rental is rental), None)
        most = listing.micros_per_hour / listing.gpus
        homes = [each for each in self.berths if each.gpus and self._is_home(each, rental, most) and among(each)]
        if not homes or (own and own.claims) or not (requests := self._movable(rental, 1, 0)):
            return False
        homes.sort(key=lambda each: (each.micros_per_gpu_hour, each.gpus))
        taken: list[tuple[Berth, Request]] = []
        for request in requests:
            if home := next((each for each in homes if each.suits(request)), None):
                home.claim(request)
                taken.append((home, request))
        if own:
            self.berths.remove(own)
        if (
            len(taken) == len(requests)
            and self._saves(rental, {home for home, _ in taken})
            and not self.warm.is_short()
        ):
            return True
        for home, request in taken:
            home.unclaim(request)
        self.berths += [own] if own else []
        return False

    def _is_home(self, berth: Berth, rental: Rental, most_micros_per_gpu: float) -> bool:
        """Room on a node that stays anyway costs nothing more. An empty node has to be cheaper."""
        if berth.rental is rental:
            return False
        if berth.listing is None or not berth.is_empty:
            return berth.micros_per_gpu_hour <= most_micros_per_gpu
        return berth.listing.micros_per_hour < _CHEAPER * rental.listing.micros_per_hour

    def _saves(self, rental: Rental, homes: set[Berth]) -> bool:
        kept = [each.listing for each in homes if each.listing and each.is_empty]
        part = sum(each.micros_per_hour for each in kept) / max(1, rental.listing.micros_per_hour)
        return bool(self._movable(rental, 1 - part, 0))

    def _movable(self, rental: Rental, saved_part: float, in_s: float) -> list[Request]:
        """Its work, if that can all move and is likely to last long enough to repay a move made `in_s` from now."""
        runs, now = self._runs[rental.id], self.shop.now
        if not all(r.request.resumable and len(r.nodes) == 1 and not (r.leaving or r.request.pinned) for r in runs):
            return []
        tick_at = now - now % TICK_S
        self.shop.wake_at(tick_at + TICK_S)
        if any(tick_at + in_s - run.started_at < _SETTLED_S for run in runs):
            return []
        if rental.id not in self._lasts_s:
            remaining_s = self.snapshot.predictor.remaining_s
            self._lasts_s[rental.id] = max(remaining_s(run.request, 0.5, run.ran_s(tick_at)) for run in runs)
        listing, usual = rental.listing, self.shop.usual(self.warm.gpu_type)
        saved = saved_part * listing.micros_per_hour / listing.gpus * (self._lasts_s[rental.id] - in_s)
        if saved < _LEAST_SAVING_S * usual.micros_per_hour / usual.gpus:
            return []
        return sorted((run.request for run in runs), key=hardest_first)


def _is_up(berth: Berth) -> bool:
    return berth.is_up


def _is_booting(berth: Berth) -> bool:
    return not berth.is_up


def _holds(listing: Listing, requests: Sequence[Request]) -> bool:
    berth = Berth.whole(listing)
    for request in requests:
        if not berth.suits(request):
            return False
        berth.claim(request)
    return True
