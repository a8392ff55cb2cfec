"""The offers on sale, as pages group them: whole GPUs first, and each type's slices and fractions apart."""

from collections import defaultdict
from dataclasses import dataclass

from gpuaas.protocol.catalog import Offer
from provisioning.catalog.queries import gpu_types, published_offers
from provisioning.scheduling.availability import describe_offers


@dataclass(frozen=True)
class Shelf:
    gpu_type: str
    name: str
    parts: list[Offer]  # the cheapest first

    @property
    def kinds(self) -> list[list[Offer]]:
        """Those with the same isolation together, slices first, and each kind by size."""
        alike = defaultdict(list)
        for offer in sorted(self.parts, key=lambda each: (each.sharing or "", each.gpu_memory_mib)):
            alike[offer.sharing].append(offer)
        return list(alike.values())


def offers_on_sale() -> list[Offer]:
    """The cheapest first."""
    return describe_offers(published_offers().order_by("list_price_micros_per_hour", "pk"))


def usual_offer(offers: list[Offer], wanted: str | None = None) -> Offer | None:
    """The one that is asked for, else the first whole GPU that can start now, else the first that ever can."""

    def demerits(offer: Offer) -> tuple[bool, ...]:
        return offer.id != wanted, offer.isolation != "whole", not offer.available, not offer.most_per_node

    return min(offers, key=demerits, default=None)


def shelved(offers: list[Offer]) -> dict[str, object]:
    names = dict(gpu_types().filter(pk__in={each.gpu_type for each in offers}).values_list("pk", "name"))
    parts = [each for each in offers if each.isolation != "whole"]
    shelves = [Shelf(pk, name, [each for each in parts if each.gpu_type == pk]) for pk, name in names.items()]
    return {
        "offers": offers,
        "whole_offers": [each for each in offers if each.isolation == "whole"],
        "shelves": [each for each in shelves if each.parts],
        "gpu_type_names": names,
    }
