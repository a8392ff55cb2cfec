"""How much of each offer is free for one tenant."""

import math
from collections.abc import Iterable
from functools import cached_property

from billing.queries import prices
from gpuaas.common import clock
from gpuaas.protocol import catalog as wire
from gpuaas.scheduler.model import WHOLE, Node, Shape
from provisioning.catalog.isolation import isolation_note
from provisioning.catalog.models import Offer
from provisioning.clouds.queries import listings, rentable
from provisioning.fleet.models import Device
from provisioning.fleet.queries import nodes, nodes_open_to
from provisioning.scheduling import capacity, quotas
from provisioning.workloads.models import Run
from tenants.access import all_tenants, tenant_in_scope
from tenants.models import Tenant


class Availability:
    """With no tenant it is the operator's view, of all nodes."""

    def __init__(self, tenant: Tenant | None) -> None:
        rows = nodes_open_to(tenant) if tenant else nodes()
        self._empty = capacity.empty_nodes(rows)
        self._type_headroom_milli: dict[str, int] = {}
        self._user_limit_milli = math.inf
        with all_tenants():
            self._free = [node for node in capacity.less_ranks(self._empty, capacity.held_ranks(rows)) if node.open]
            if tenant and tenant.type_limits_milli:
                used = quotas.used_milli(Run.objects.filter(tenant=tenant))[tenant.pk]
                self._type_headroom_milli = {name: most - used[name] for name, most in tenant.type_limits_milli.items()}
        if tenant and tenant.user_limit_milli is not None:
            self._user_limit_milli = tenant.user_limit_milli

    def free_units(self, unit: Shape) -> int:
        return int(min(sum(capacity.copies_that_fit(node, unit) for node in self._free), self._allowed_gpus(unit)))

    def most_per_node(self, unit: Shape) -> int:
        return max((capacity.copies_that_fit(node, unit) for node in (*self._empty, *self._rentable)), default=0)

    def can_rent(self, unit: Shape) -> bool:
        return any(capacity.copies_that_fit(node, unit) for node in self._rentable)

    @cached_property
    def _rentable(self) -> list[Node]:
        kinds = rentable().order_by().values_list("gpu_type", "gpus", "cpu_milli", "memory_mib", "disk_mib").distinct()
        return [Node("", {gpu_type: gpus}, cpu, memory, disk) for gpu_type, gpus, cpu, memory, disk in kinds]

    def has_room(self, shape: Shape) -> bool:
        fitting = sum(capacity.copies_that_fit(node, shape) > 0 for node in self._free)
        return fitting >= shape.nodes and shape.gpus * shape.nodes <= self._allowed_gpus(shape)

    def _allowed_gpus(self, shape: Shape) -> float:
        return max(0, min(self._type_headroom_milli.get(shape.gpu_type, math.inf), self._user_limit_milli)) / WHOLE


def describe_offers(offers: Iterable[Offer]) -> list[wire.Offer]:
    """For the tenant whose scope is open, if one is."""
    offers, tenant = list(offers), tenant_in_scope()
    availability, skus = Availability(tenant), [offer.pk for offer in offers]
    percents = prices.discount_percents(tenant.pk, skus, clock.now()) if tenant else {}
    coming = prices.next_prices(skus)
    devices = Device.objects.filter(node__simulated=True, node__removed=False).order_by()
    simulated = set(devices.values_list("gpu_type", flat=True).distinct())
    simulated.update(listings().filter(account__provider="demo").values_list("gpu_type", flat=True))
    return [
        wire.Offer.model_validate(
            {
                **vars(offer),
                "gpu_type": offer.gpu_type_id,
                "price_micros_per_hour": offer.list_price_micros_per_hour
                and prices.discounted(offer.list_price_micros_per_hour, percents.get(offer.pk, 0)),
                "next_price": coming.get(offer.pk),
                "isolation_note": isolation_note(offer),
                "mig_profile": offer.mig_profile or None,
                "sharing": offer.sharing if offer.isolation == "shared" else None,
                "card_gpus": offer.gpu_milli / WHOLE,
                "gpu_memory_mib": offer.gpu_memory_mib or offer.gpu_type.memory_mib,
                "available": availability.free_units(offer.shape(1)),
                "rentable": availability.can_rent(offer.shape(1)),
                "most_per_node": availability.most_per_node(offer.shape(1)),
                "simulated": offer.gpu_type_id in simulated,
            }
        )
        for offer in offers
    ]
