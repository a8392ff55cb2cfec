"""Reads a pool's rentals, listings, caps and allowances out of the database, in the autoscaler's terms."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta

from billing.queries.balances import balances
from gpuaas.common import clock
from gpuaas.scheduler.scaling import model as pure
from provisioning.checkpoints.queries import nodes_failing_to_save
from provisioning.clouds import queries
from provisioning.clouds.models import Listing, Rental, RentalState, Scaling
from provisioning.storage.queries import volumes_on
from provisioning.workloads.models import Workload

_HOUR, _DAY = timedelta(hours=1), timedelta(days=1)
# A tenant may waste this many rentals in a day. Then it waits after the last, twice as long each time.
_FREE_WASTES, _FIRST_PAUSE = 3, timedelta(minutes=15)


@dataclass(frozen=True)
class View:
    """A market, with the rows that it was made from, by id."""

    market: pure.Market
    listings: dict[str, Listing]  # also those that rest, or cost more than the cap
    rentals: dict[str, Rental]
    paused_until: dict[str, datetime]  # by tenant id
    month_left_micros: float

    def could_hold(self, workload: Workload) -> list[Listing]:
        return [each for each in self.listings.values() if each.could_hold(workload.shape, spot=workload.preemptible)]


def read_market(scaling: Scaling, waiting_tenants: Collection[str]) -> View:
    now = clock.now()
    listings, rentals = queries.rentable().filter(account__pool=scaling.pk).in_bulk(), _rentals(scaling.pk)
    offered = [
        queries.as_offered(each)
        for each in listings.values()
        if not is_too_dear(each, scaling) and (each.resting_until or now) <= now
    ]
    node_ids = [each.node_id for each in rentals.values() if each.node_id]
    kept = queries.kept_files(node_ids).keys() | nodes_failing_to_save(node_ids)
    kept |= set(volumes_on(node_ids).values_list("node", flat=True))
    live = [_as_pure(each, kept) for each in rentals.values() if each.state != RentalState.TERMINATING]
    hourly = sum(each.micros_per_hour for each in rentals.values())
    # The month's cap must carry every node for another hour.
    month_cap = scaling.max_micros_per_month
    month_left = math.inf if month_cap is None else month_cap - queries.month_micros(scaling.pk)
    hour_cap = math.inf if scaling.max_micros_per_hour is None else scaling.max_micros_per_hour
    paused = _pauses(waiting_tenants)
    allowances = _allowances(waiting_tenants) | dict.fromkeys(paused, 0)
    left = max(0, scaling.max_nodes - len(rentals)), max(0, min(month_left, hour_cap) - hourly)
    return View(pure.Market(offered, live, *left, allowances), listings, rentals, paused, month_left)


def is_too_dear(listing: Listing, scaling: Scaling) -> bool:
    cap = scaling.max_node_micros_per_hour
    return cap is not None and (listing.micros_per_hour or 0) > cap


def _rentals(pool_id: str) -> dict[str, Rental]:
    return queries.active_rentals().filter(pool=pool_id).defer("request").in_bulk()


def _as_pure(rental: Rental, kept: Collection[str]) -> pure.Rental:
    node = rental.node
    return pure.Rental(
        rental.pk,
        queries.as_rented(rental),
        rental.ordered_at.timestamp(),
        node.pk if node and not node.removed else None,
        rental.idle_since.timestamp() if rental.idle_since else None,
        leaving=rental.leaving or bool(node and (node.cordoned or node.lost or node.removed)),
        kept=rental.node_id in kept,
    )


def _allowances(tenant_ids: Collection[str]) -> dict[str, int]:
    """What a tenant can spend, less the first hours of the nodes that were just rented for it."""
    young = queries.active_rentals().filter(for_tenant__in=tenant_ids, ordered_at__gt=clock.now() - _HOUR)
    pledged: Counter[str] = Counter()
    for tenant_id, micros in young.filter(released_at=None).values_list("for_tenant", "micros_per_hour"):
        pledged[tenant_id] += micros
    found = balances(tenant_ids).items() if tenant_ids else ()
    return {
        each: max(0, its.spendable_micros - pledged[each]) for each, its in found if its.spendable_micros is not None
    }


def _pauses(tenant_ids: Collection[str]) -> dict[str, datetime]:
    """Nodes that were ordered together count as one."""
    wasted = Rental.objects.filter(for_tenant__in=tenant_ids, wasted=True, ordered_at__gt=clock.now() - _DAY)
    times = defaultdict(set)
    for tenant_id, ordered_at in wasted.values_list("for_tenant", "ordered_at"):
        times[tenant_id].add(ordered_at)
    pauses = {
        tenant_id: max(found) + _FIRST_PAUSE * 2 ** (len(found) - _FREE_WASTES)
        for tenant_id, found in times.items()
        if len(found) >= _FREE_WASTES
    }
    return {tenant_id: until for tenant_id, until in pauses.items() if until > clock.now()}
