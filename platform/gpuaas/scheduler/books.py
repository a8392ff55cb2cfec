"""Who holds how much of a pool, against their quotas.

Limits count every run. Guarantees and shares count only runs on shared nodes that are not leaving. **Firm** use is that
which cannot be evicted, on owned nodes: rented ones are guaranteed to nobody. **Spill** is use beyond a tenant's
guarantees for single GPU types.
"""

import copy
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from gpuaas.scheduler.model import ANY, EACH_USER, WHOLE, Node, Quota, Request, user_key

ByType = Mapping[str, int]


class Holding(NamedTuple):
    held: ByType = {}  # by `ANY`, type and `user_key`
    shared: ByType = {}
    firm: ByType = {}
    spill: int = 0
    firm_spill: int = 0
    firm_closed: ByType = {}  # on nodes that are out of service, by `ANY` and type


class Books:
    def __init__(self, nodes: Sequence[Node], quotas: Mapping[str, Quota]) -> None:
        self.quotas = quotas
        owned, self.guarantees = _guarantees_in_force([node for node in nodes if not node.rented], quotas)
        self.capacity = Counter(owned)  # of all shared nodes
        for node in nodes:
            for gpu_type, gpus in node.gpus.items() if node.rented and node.open and not node.dedicated_to else ():
                self.capacity.update({gpu_type: gpus * WHOLE, ANY: gpus * WHOLE})
        self.holdings = dict.fromkeys(quotas, Holding())
        # What firm work may still take beyond its guarantees: for a type, outside the guarantees for that type.
        self.unpromised = Counter(owned)
        for guarantee in self.guarantees.values():
            self.unpromised.subtract({gpu_type: milli for gpu_type, milli in guarantee.items() if gpu_type != ANY})
            self.unpromised[ANY] -= sum(guarantee.values())
        self._ever_unpromised = self.unpromised.copy()

    def fork(self) -> "Books":
        twin = copy.copy(self)
        twin.holdings, twin.unpromised = self.holdings.copy(), self.unpromised.copy()
        return twin

    def hold(self, request: Request, own_milli: int, unfilled_milli: int = 0) -> None:
        """Against limits. A card's unfilled part is its tenant's, and no user's. Negative amounts give back."""
        was = self.holdings[request.tenant]
        held = _plus(was.held, own_milli, ANY, request.shape.gpu_type, user_key(request.user))
        self.holdings[request.tenant] = Holding(_plus(held, unfilled_milli, ANY, request.shape.gpu_type), *was[1:])

    def share(self, request: Request, shared_milli: int, *, closed_milli: int, rented_milli: int) -> None:
        """Against guarantees. `rented_milli` is a part of `shared_milli`."""
        if not (shared_milli or closed_milli):
            return
        tenant, gpu_type = request.tenant, request.shape.gpu_type
        was, guarantee = self.holdings[tenant], self.guarantees[tenant]
        firm_milli = 0 if request.preemptible else shared_milli - rented_milli
        spilled = _growth(was.shared.get(gpu_type, 0), shared_milli, guarantee.get(gpu_type, 0))
        firm_spilled = _growth(was.firm.get(gpu_type, 0), firm_milli, guarantee.get(gpu_type, 0))
        if firm_spilled:
            self.unpromised[gpu_type] -= firm_spilled
            self.unpromised[ANY] -= _growth(was.firm_spill, firm_spilled, guarantee[ANY])
        self.holdings[tenant] = Holding(
            was.held,
            _plus(was.shared, shared_milli, gpu_type),
            _plus(was.firm, firm_milli, gpu_type),
            was.spill + spilled,
            was.firm_spill + firm_spilled,
            _plus(was.firm_closed, 0 if request.preemptible else closed_milli, ANY, gpu_type),
        )

    def limits(self, request: Request) -> Iterator[tuple[str, int, int]]:
        """Each limit that the request comes under: its key, the use in all pools, and the limit."""
        quota, held = self.quotas[request.tenant], self.holdings[request.tenant].held
        gpu_type = request.shape.gpu_type
        for name, key in ((ANY, ANY), (gpu_type, gpu_type), (EACH_USER, user_key(request.user))):
            if name in quota.limit_milli:
                yield key, held.get(key, 0) + quota.elsewhere_milli.get(key, 0), quota.limit_milli[name]

    def passed_limits(self, request: Request) -> set[str]:
        """The keys of those of its limits that are passed."""
        return {key for key, used_milli, limit_milli in self.limits(request) if used_milli > limit_milli}

    def limits_in_the_way(self, request: Request, *, joining: bool = False) -> set[str]:
        """The keys of those that its start would pass."""
        limits = self.limits(request)
        return {key for key, used, limit in limits if used + needed_milli(request, key, joining=joining) > limit}

    def open_to_firm_milli(self, tenant: str, gpu_type: str) -> int:
        holding, guarantee = self.holdings[tenant], self.guarantees[tenant]
        of_type = max(0, guarantee.get(gpu_type, 0) - holding.firm.get(gpu_type, 0))
        of_any = max(0, guarantee[ANY] - holding.firm_spill) + max(0, self.unpromised[ANY])
        open_milli = of_type + max(0, min(of_any, self.unpromised[gpu_type]))
        if closed := holding.firm_closed:  # it keeps its part of the guarantee, for when its node opens again
            spent_milli = min(closed.get(gpu_type, 0), guarantee.get(gpu_type, 0))
            return max(0, open_milli - spent_milli - min(closed[ANY] - spent_milli, guarantee[ANY]))
        return open_milli

    def ever_open_to_firm_milli(self, tenant: str, gpu_type: str) -> int:
        """If the pool were empty."""
        guarantee, unpromised = self.guarantees[tenant], self._ever_unpromised
        return guarantee.get(gpu_type, 0) + min(guarantee[ANY] + unpromised[ANY], unpromised[gpu_type])

    def idle_milli(self, tenant: str, gpu_type: str) -> tuple[int, int]:
        """What is unused of the tenant's guarantee for this type, and of its guarantee for any type."""
        holding, guarantee = self.holdings[tenant], self.guarantees[tenant]
        of_type = guarantee.get(gpu_type, 0) - holding.shared.get(gpu_type, 0)
        return max(0, of_type), max(0, guarantee[ANY] - holding.spill)

    def is_guaranteed(self, request: Request) -> bool:
        return request.milli <= sum(self.idle_milli(request.tenant, request.shape.gpu_type))

    def spill_milli(self, tenant: str, gpu_type: str) -> int:
        return max(0, self.holdings[tenant].shared.get(gpu_type, 0) - self.guarantees[tenant].get(gpu_type, 0))

    def borrowed_milli(self, tenant: str) -> int:
        return max(0, self.holdings[tenant].spill - self.guarantees[tenant][ANY])


def needed_milli(request: Request, key: str, *, joining: bool = False) -> int:
    """Under this limit. A fraction that is `joining` a card which its tenant holds adds only to its user's use."""
    return request.own_milli if key.startswith(EACH_USER) else 0 if joining else request.milli


def _growth(amount: int, change: int, allowance: int) -> int:
    """Of the part of an amount that is above its allowance."""
    return max(0, amount + change - allowance) - max(0, amount - allowance)


def _plus(amounts: ByType, change: int, *keys: str) -> ByType:
    if not change:
        return amounts
    changed = dict(amounts)
    for key in keys:
        changed[key] = changed.get(key, 0) + change
        if not changed[key]:
            del changed[key]
    return changed


def _guarantees_in_force(
    nodes: Sequence[Node], quotas: Mapping[str, Quota]
) -> tuple[ByType, dict[str, dict[str, int]]]:
    """The shared nodes' capacity, and each tenant's guarantees on them, shrunk in proportion if they do not fit."""
    capacity: Counter[str] = Counter()
    guarantees = {tenant: {ANY: 0, **quota.guarantee_milli} for tenant, quota in quotas.items()}
    for node in nodes:
        for gpu_type, gpus in node.gpus.items() if node.open else ():
            if node.dedicated_to is None:
                capacity.update({gpu_type: gpus * WHOLE, ANY: gpus * WHOLE})
            elif guarantee := guarantees.get(node.dedicated_to):
                left = gpus * WHOLE
                for key in filter(guarantee.__contains__, (gpu_type, ANY)):
                    covered = min(left, guarantee[key])
                    guarantee[key] -= covered
                    left -= covered
    room = capacity.copy()
    for key in sorted({key for guarantee in guarantees.values() for key in guarantee}, reverse=True):  # ANY is last
        holders = [guarantee for guarantee in guarantees.values() if guarantee.get(key)]
        promised = max(room[key], sum(guarantee[key] for guarantee in holders))
        for guarantee in holders:
            guarantee[key] = guarantee[key] * room[key] // promised
        room[ANY] -= sum(guarantee[key] for guarantee in holders)
    return capacity, guarantees
