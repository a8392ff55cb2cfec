"""Which empty nodes go back."""

from collections.abc import Callable, Sequence

from gpuaas.scheduler.scaling.berths import Berth
from gpuaas.scheduler.scaling.model import Listing, Rental
from gpuaas.scheduler.scaling.shop import Shop
from gpuaas.scheduler.snapshot import Snapshot

# A node that has been kept for a request and has stood idle for this long is of no use to it.
_UNUSED_S = 900
# That request then goes without for this many times as long as it has waited, so each try is rarer than the last.
_BARRED_WAITS = 4


def unclaimed(berths: Sequence[Berth]) -> list[tuple[Berth, Rental]]:
    """Those that could go back: the dearest first, and of those the one that would be ready last."""
    found = [
        (berth, rental)
        for berth in berths
        if (rental := berth.rental) and not (berth.claims or rental.kept)
        if rental.node is None or (rental.idle_since is not None and berth.is_empty)
    ]
    return sorted(found, key=_first_to_go)


def give_back(shop: Shop, berths: list[Berth], is_kept: Callable[[Berth, Rental], bool]) -> None:
    for berth, rental in unclaimed(berths):
        if not is_kept(berth, rental):
            berths.remove(berth)
            shop.scaling.releases.append(rental.id)


def clear_caps(shop: Shop, berths: Sequence[Berth], capped: Sequence[tuple[Listing, int]]) -> None:
    """Gives back what nobody is using, as far as that lets hindered work be rented for."""
    spare = [rental for _, rental in unclaimed(berths)]
    gone = [each for each in shop.rentals if each.id in shop.scaling.releases]
    nodes_left = shop.nodes_left + len(gone)
    micros_left = shop.micros_per_hour_left + sum(each.listing.micros_per_hour for each in gone)
    for listing, nodes in capped:
        count, over_micros = 0, nodes * listing.micros_per_hour - micros_left
        while count < len(spare) and (nodes_left + count < nodes or over_micros > 0):
            over_micros -= spare[count].listing.micros_per_hour
            count += 1
        if nodes_left + count >= nodes and over_micros <= 0:
            shop.scaling.releases += [each.id for each in spare[:count]]
            spare, nodes_left, micros_left = spare[count:], nodes_left + count - nodes, -over_micros


def bar_requests_that_leave_nodes_unused(shop: Shop, snapshot: Snapshot, berths: Sequence[Berth]) -> None:
    """The last guard against renting in circles: for whatever reason, the plan does not start them there."""
    since: dict[str, float] = {}
    for berth in berths:
        idle_since = berth.rental.idle_since if berth.rental else None
        for name in berth.claims:
            if request := snapshot.waiting.get(name):
                unused_since = shop.now if idle_since is None else max(idle_since, request.queued_at)
                since[name] = max(unused_since, since.get(name, unused_since))
    for name, at in since.items():
        if shop.now - at >= _UNUSED_S:
            shop.memory.barred_until[name] = shop.now + _BARRED_WAITS * (shop.now - snapshot.waiting[name].queued_at)
        shop.wake_at(max(shop.now, at + _UNUSED_S))


def _first_to_go(each: tuple[Berth, Rental]) -> tuple[object, ...]:
    berth, rental = each
    return -berth.micros_per_gpu_hour, berth.is_up, rental.idle_since or -rental.ordered_at, rental.id
