"""Tenants' quotas, and how much of them is in use."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from billing.queries.balances import balances
from gpuaas.protocol import tenants as wire
from gpuaas.scheduler.model import ANY, WHOLE
from provisioning.scheduling.quotas import used_milli
from provisioning.workloads.models import Run
from tenants.models import Guarantee, Tenant


def describe_quota(tenant: Tenant) -> wire.Quota:
    return _quotas([tenant])[tenant.pk]


def describe_tenants(rows: Iterable[Tenant]) -> list[wire.TenantAccount]:
    rows = list(rows)
    quotas, funds = _quotas(rows), balances([tenant.pk for tenant in rows])
    return [
        wire.TenantAccount.model_validate({**vars(each), **dict(funds[each.pk]), "quota": quotas[each.pk]})
        for each in rows
    ]


def _quotas(rows: list[Tenant]) -> dict[str, wire.Quota]:
    used = used_milli(Run.objects.filter(tenant__in=rows))
    guarantees = defaultdict(list)
    for guarantee in Guarantee.objects.filter(tenant__in=rows, gpu_milli__gt=0):
        guarantees[guarantee.tenant_id].append(guarantee)
    return {tenant.pk: _quota(tenant, guarantees[tenant.pk], used[tenant.pk]) for tenant in rows}


def _quota(tenant: Tenant, guarantees: list[Guarantee], used: Counter[str]) -> wire.Quota:
    def by_pool(gpu_type: str) -> dict[str, float]:
        return {each.pool: each.gpu_milli / WHOLE for each in guarantees if each.gpu_type == gpu_type}

    types = [
        wire.TypeQuota(
            gpu_type=name,
            guarantee_gpus=sum(each.gpu_milli for each in guarantees if each.gpu_type == name) / WHOLE,
            guarantee_gpus_by_pool=by_pool(name),
            limit_gpus=_gpus(tenant.type_limits_milli.get(name)),
            used_gpus=used[name] / WHOLE,
        )
        for name in sorted({*tenant.type_limits_milli, *(each.gpu_type for each in guarantees)} - {ANY})
    ]
    return wire.Quota(
        guarantee_gpus=sum(each.gpu_milli for each in guarantees) / WHOLE,
        guarantee_gpus_by_pool=by_pool(ANY),
        limit_gpus=tenant.limit_milli / WHOLE,
        weight=tenant.weight,
        used_gpus=used[ANY] / WHOLE,
        gpu_types=types,
        user_limit_gpus=_gpus(tenant.user_limit_milli),
        default_run_s=tenant.default_run_s,
        max_run_s=tenant.max_run_s,
        preemptible_by_default=tenant.preemptible_by_default,
    )


def _gpus(milli: int | None) -> float | None:
    return None if milli is None else milli / WHOLE
