"""Folds listings, of which there is one for each zone and market, into a row for each machine type."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from gpuaas.common import clock
from provisioning.clouds.models import Listing


@dataclass(frozen=True)
class Prices:
    """Of one market, over its zones. A range is empty, one amount, or the lowest and the highest."""

    example: Listing
    range_micros: list[int]
    cloud_range_micros: list[int]
    override_micros: int | None
    zones: int
    enabled_zones: int
    is_resting: bool


@dataclass(frozen=True)
class MachineType:
    example: Listing
    zones: list[str]
    markets: list[Prices | None]  # on demand, and spot


def by_machine_type(listings: Iterable[Listing]) -> list[MachineType]:
    alike = defaultdict(list)
    for each in listings:
        alike[each.gpu_type_id, each.gpus, each.cpu_milli, each.machine_type, each.account_id].append(each)
    return [
        MachineType(
            found[0],
            sorted({each.zone for each in found}),
            [_prices([each for each in found if each.spot == spot]) for spot in (False, True)],
        )
        for _, found in sorted(alike.items())
    ]


def _prices(found: list[Listing]) -> Prices | None:
    if not found:
        return None
    return Prices(
        example=found[0],
        range_micros=_range(each.micros_per_hour for each in found),
        cloud_range_micros=_range(each.cloud_micros_per_hour for each in found),
        override_micros=next(iter(_range(each.override_micros_per_hour for each in found)), None),
        zones=len(found),
        enabled_zones=sum(each.enabled for each in found),
        is_resting=any(each.resting_until and each.resting_until > clock.now() for each in found),
    )


def _range(amounts: Iterable[int | None]) -> list[int]:
    known = [each for each in amounts if each is not None]
    return sorted({min(known), max(known)}) if known else []
