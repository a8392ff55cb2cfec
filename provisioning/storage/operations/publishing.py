"""What volume types and mounts have in common: a source, and the pools that reach it."""

from collections.abc import Iterable

from gpuaas.common.errors import Invalid, named
from gpuaas.protocol.sources import SourceDraft, overlap
from provisioning.fleet.queries import pools
from provisioning.storage.models import Mount, VolumeType
from tenants.models import Tenant


def known_pools(pool_ids: Iterable[str]) -> list[str]:
    return sorted({named(pools(), "pools", each).pk for each in pool_ids})


def known_tenants(slugs: Iterable[str], field: str) -> dict[str, Tenant]:
    wanted = set(slugs)
    found = Tenant.objects.in_bulk(wanted, field_name="slug")
    if missing := wanted - found.keys():
        raise Invalid({field: f"There is no tenant '{min(missing)}'."})
    return found


def check_apart(source: SourceDraft, others: Iterable[VolumeType | Mount]) -> None:
    """A mount around a type's source would show its tenants everyone's volumes."""
    for other in others:
        if other.source and other.source["kind"] == source.kind and overlap(other.source["location"], source.location):
            what = f"the {other._meta.verbose_name} '{other.pk}'"
            raise Invalid({"source.location": f"It overlaps {what}. Volumes need a folder that no mount reaches."})
