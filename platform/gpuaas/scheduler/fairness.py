"""Each tenant's share of a pool beside what it is entitled to: what the fairness chart shows."""

from dataclasses import dataclass

from gpuaas.scheduler.model import ANY, WHOLE
from gpuaas.scheduler.snapshot import Snapshot


@dataclass(frozen=True)
class Share:
    used_milli: int
    waiting_milli: int
    guarantee_milli: int  # as in force, with dedicated nodes
    borrowed_milli: int
    entitled_milli: float


def shares(snapshot: Snapshot) -> dict[str, Share]:
    """A tenant is entitled to its guarantee and its part, by weight, of the rest, but to no more than it wants."""
    books, room = snapshot.books, snapshot.room
    used = {name: books.holdings[name].held.get(ANY, 0) for name in snapshot.tenants}
    waiting = {
        name: WHOLE * sum(batch[0].gpus * len(batch) for batch in tenant.batches.values())
        for name, tenant in snapshot.tenants.items()
    }
    wanted, guaranteed, entitled = {}, {}, {}
    surplus_milli = float(books.capacity.get(ANY, 0))
    for name, quota in books.quotas.items():
        own_milli = WHOLE * sum(sum(room.nodes[each].gpus.values()) for each in room.dedicated.get(name, ()))
        most_milli = quota.limit_milli.get(ANY, float("inf")) - quota.elsewhere_milli.get(ANY, 0)
        wanted[name] = max(0, min(used[name] + (waiting[name] if quota.funded else 0), most_milli))
        guaranteed[name] = own_milli + sum(books.guarantees[name].values())
        entitled[name] = min(wanted[name], guaranteed[name])
        surplus_milli -= max(0, entitled[name] - own_milli)

    # Whoever wants least for their weight is served first, and what they leave goes to the others.
    weight = sum(quota.weight for quota in books.quotas.values())
    for name in sorted(wanted, key=lambda each: (wanted[each] - entitled[each]) / books.quotas[each].weight):
        part_milli = min(wanted[name] - entitled[name], surplus_milli * books.quotas[name].weight / weight)
        entitled[name] += part_milli
        surplus_milli -= part_milli
        weight -= books.quotas[name].weight
    return {
        name: Share(used[name], waiting[name], guaranteed[name], books.borrowed_milli(name), entitled[name])
        for name in snapshot.tenants
    }
