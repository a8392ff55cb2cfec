"""Each tenant's share of a pool beside what it is entitled to: what the fairness chart shows."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass

from gpuaas.scheduler.model import ANY, WHOLE
from gpuaas.scheduler.snapshot import Snapshot

ByTenant = dict[str, float]


@dataclass(frozen=True)
class Share:
    used_milli: int
    waiting_milli: int
    guarantee_milli: int  # as in force, with dedicated nodes
    borrowed_milli: int
    entitled_milli: float


def shares(snapshot: Snapshot) -> dict[str, Share]:
    """Of each GPU type, a tenant is entitled to its guarantee and its part by weight of the rest, if it wants them."""
    books, room = snapshot.books, snapshot.room
    entitled: ByTenant = defaultdict(float)
    assured: dict[str, ByTenant] = defaultdict(dict)  # by type: on shared nodes, what is wanted and guaranteed
    wanted: dict[str, ByTenant] = defaultdict(dict)
    waiting, guaranteed = {}, {}
    for name, tenant in snapshot.tenants.items():
        queued: Counter[str] = Counter()
        for batch in tenant.batches.values():
            queued[batch[0].shape.gpu_type] += batch[0].own_milli * len(batch)
        dedicated = sum((Counter(room.nodes[each].gpus) for each in room.dedicated.get(name, ())), Counter[str]())
        guarantee, beyond = books.guarantees[name], {}
        waiting[name], guaranteed[name] = queued.total(), WHOLE * dedicated.total() + sum(guarantee.values())
        for gpu_type, milli in _demand(snapshot, name, queued).items():
            entitled[name] += (own_milli := min(milli, WHOLE * dedicated[gpu_type]))
            wanted[gpu_type][name] = milli - own_milli
            beyond[gpu_type] = max(0, milli - own_milli - guarantee.get(gpu_type, 0))
        uncovered = max(0, 1 - guarantee[ANY] / (sum(beyond.values()) or 1))
        for gpu_type, milli in beyond.items():
            assured[gpu_type][name] = wanted[gpu_type][name] - uncovered * milli
    weights = {name: quota.weight for name, quota in books.quotas.items()}
    for gpu_type in wanted:
        for name, milli in _divide(
            books.capacity.get(gpu_type, 0), assured[gpu_type], wanted[gpu_type], weights
        ).items():
            entitled[name] += milli
    return {
        name: Share(
            holding.held.get(ANY, 0), waiting[name], guaranteed[name], books.borrowed_milli(name), entitled[name]
        )
        for name, holding in books.holdings.items()
    }


def _demand(snapshot: Snapshot, name: str, queued: Counter[str]) -> dict[str, float]:
    """By type: what the tenant runs and has waiting, as far as its funds and limits allow."""
    quota, held = snapshot.books.quotas[name], snapshot.books.holdings[name].held

    def most(key: str) -> float:
        return max(0, quota.limit_milli.get(key, math.inf) - quota.elsewhere_milli.get(key, 0))

    demand = {each: min(held.get(each, 0) + queued[each] * quota.funded, most(each)) for each in snapshot.room.types}
    within_limit = min(1, most(ANY) / (sum(demand.values()) or 1))
    return {gpu_type: milli * within_limit for gpu_type, milli in demand.items()}


def _divide(capacity_milli: float, assured: ByTenant, wanted: ByTenant, weights: ByTenant) -> ByTenant:
    fitting = min(1, capacity_milli / (sum(assured.values()) or 1))
    parts = {name: milli * fitting for name, milli in assured.items()}
    surplus_milli, weight = capacity_milli - sum(parts.values()), sum(weights[name] for name in parts)
    # Whoever wants least for their weight is served first, and what they leave goes to the others.
    for name in sorted(parts, key=lambda each: (wanted[each] - parts[each]) / weights[each]):
        more_milli = min(wanted[name] - parts[name], surplus_milli * weights[name] / weight)
        parts[name] += more_milli
        surplus_milli -= more_milli
        weight -= weights[name]
    return parts
