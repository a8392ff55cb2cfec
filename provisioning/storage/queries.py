from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from typing import Any

from django.db.models import Count, Exists, OuterRef, QuerySet, Subquery, Sum, Value
from django.db.models.functions import Concat

from billing.queries import prices
from billing.queries.usage import costs
from gpuaas.common import clock
from gpuaas.protocol import storage as wire
from provisioning.fleet.models import Node
from provisioning.storage.models import MIB_PER_GIB, Mount, MountGrant, Volume, VolumeState, VolumeType
from provisioning.workloads.models import Workload
from provisioning.workloads.queries import unended_workloads
from tenants.access import all_tenants, tenant_in_scope
from tenants.models import Tenant


def all_volume_types() -> QuerySet[VolumeType]:
    return VolumeType.objects.order_by("pk")


def volume_types() -> QuerySet[VolumeType]:
    """Those that tenants can use: the ones with a price."""
    priced = prices.prices().filter(sku=Concat(Value("volume:"), OuterRef("pk")), effective_at__lte=clock.now())
    return all_volume_types().filter(Exists(priced))


def describe_volume_types(rows: Iterable[VolumeType]) -> list[wire.VolumeType]:
    """At the prices of the tenant in scope."""
    rows, tenant, now = list(rows), tenant_in_scope(), clock.now()
    percents = prices.discount_percents(tenant.pk, [each.sku for each in rows], now) if tenant else {}
    return [
        wire.VolumeType.model_validate(
            {**_type(each), "price_micros_per_gib_hour": prices.discounted(price, percents.get(each.sku, 0))}
        )
        for each in rows
        if (price := prices.list_price(each.sku, now)) is not None
    ]


def describe_operator_volume_types(rows: Iterable[VolumeType]) -> list[wire.OperatorVolumeType]:
    ready = Volume.objects.filter(state=VolumeState.READY)
    return [
        wire.OperatorVolumeType.model_validate(
            {
                **_type(each),
                **ready.filter(type=each).aggregate(volumes=Count("pk"), total_gib=Sum("size_gib", default=0)),
                "price_micros_per_gib_hour": prices.list_price(each.sku, clock.now()),
            }
        )
        for each in rows
    ]


def volumes(wanted: wire.VolumeFilter | None = None) -> QuerySet[Volume]:
    rows = Volume.objects.select_related("tenant", "type", "owner", "node").order_by("pk")
    if wanted and wanted.node:
        rows = rows.filter(node=wanted.node)
    return rows.filter(tenant__slug=wanted.tenant) if wanted and wanted.tenant else rows


def named_volumes(tenant_id: str, names: Iterable[str]) -> QuerySet[Volume]:
    """A deleted volume gives up its name at once."""
    return volumes().filter(tenant=tenant_id, name__in=list(names)).exclude(state=VolumeState.DELETING)


def volumes_of(workload: Workload) -> list[wire.Volume]:
    if not workload.volumes:
        return []
    rows = named_volumes(workload.tenant_id, workload.volumes)
    return describe_volumes(rows.filter(created_at__lte=workload.ended_at) if workload.ended_at else rows)


def volumes_on(node_ids: Collection[str]) -> QuerySet[Volume]:
    """Those whose only copy is there."""
    return volumes().filter(node__in=node_ids, state=VolumeState.READY)


def volumes_held(node_id: str) -> str:
    """In words, for the operator. Empty if there are none."""
    names = [f"{slug}/{name}" for slug, name in volumes_on([node_id]).values_list("tenant__slug", "name")]
    more = f" and {len(names) - 3} more" if names[3:] else ""
    return f"the only copy of tenants' volumes: {', '.join(names[:3])}{more}" if names else ""


def booked_mib(node_ids: Collection[str]) -> Counter[str]:
    """By node, over all tenants. A deleted volume has its room until it is erased."""
    with all_tenants():
        sums = Volume.objects.filter(node__in=node_ids).values_list("node").annotate(Sum("size_gib"))
        return Counter({node_id: gib * MIB_PER_GIB for node_id, gib in sums})


def free_mib(node_ids: Collection[str]) -> dict[str, int]:
    booked = booked_mib(node_ids)
    return {
        each: mib - booked[each] for each, mib in Node.objects.filter(pk__in=node_ids).values_list("pk", "volume_mib")
    }


def describe_volumes(rows: Iterable[Volume]) -> list[wire.Volume]:
    return [wire.Volume.model_validate(each) for each in _volumes(list(rows))]


def describe_operator_volumes(rows: Iterable[Volume]) -> list[wire.OperatorVolume]:
    return [wire.OperatorVolume.model_validate(each) for each in _volumes(list(rows))]


def mounts() -> QuerySet[Mount]:
    return Mount.objects.order_by("pk")


def mounts_for(tenant: Tenant) -> QuerySet[Mount]:
    grants = MountGrant.objects.filter(tenant=tenant)
    read_only = Subquery(grants.filter(mount=OuterRef("pk")).values("read_only"))
    return mounts().filter(pk__in=grants.values("mount")).annotate(read_only=read_only)


def describe_mounts(rows: Iterable[Mount]) -> list[wire.Mount]:
    """For rows from `mounts_for`."""
    return [wire.Mount.model_validate({**vars(each), "name": each.pk}) for each in rows]


def describe_operator_mounts(rows: Iterable[Mount]) -> list[wire.OperatorMount]:
    rows, grants = list(rows), defaultdict(list)
    for grant in MountGrant.objects.filter(mount__in=rows).select_related("tenant").order_by("tenant__slug"):
        grants[grant.mount_id].append(wire.MountGrant(tenant=grant.tenant.slug, read_only=grant.read_only))
    return [
        wire.OperatorMount.model_validate({**vars(each), "node": each.node_id, "grants": grants[each.pk]})
        for each in rows
    ]


def _type(row: VolumeType) -> dict[str, Any]:
    return {**vars(row), "shared": row.shared}


def _volumes(rows: list[Volume]) -> list[dict[str, Any]]:
    cost, users = costs([each.pk for each in rows]), defaultdict(list)
    naming = unended_workloads().filter(
        tenant__in={each.tenant_id for each in rows}, volumes__has_any_keys=[each.name for each in rows]
    )
    for workload_id, tenant_id, names in naming.values_list("pk", "tenant", "volumes"):
        for name in names:
            users[tenant_id, name].append(workload_id)

    def describe(volume: Volume) -> dict[str, Any]:
        node, is_ready = volume.node, volume.state == VolumeState.READY
        return {
            **vars(volume),
            "tenant": volume.tenant.slug,
            "type": volume.type_id,
            "shared": volume.type.shared,
            "node": node and node.name,
            "holds_rented_node": is_ready and node is not None and node.rented_micros_per_hour is not None,
            "workloads": [] if volume.state == VolumeState.DELETING else users[volume.tenant_id, volume.name],
            "owner": volume.owner.email,
            "total_micros_per_hour": volume.price_micros_per_hour * volume.size_gib if is_ready else 0,
            "cost_micros": cost[volume.pk].micros,
        }

    return list(map(describe, rows))
