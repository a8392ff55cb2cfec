"""A tenant's quota as its page lists it: a row for each GPU type and pool, set or not."""

from dataclasses import dataclass

from gpuaas.protocol.tenants import Quota
from provisioning.catalog.models import GpuType
from provisioning.catalog.queries import gpu_types
from provisioning.fleet.queries import pools


@dataclass(frozen=True)
class Row:
    gpu_type: GpuType
    pool: str
    guarantee_gpus: float = 0
    limit_gpus: float | None = None
    used_gpus: float | None = None  # counted only for a type that has a quota

    @property
    def id(self) -> str:
        return f"{self.gpu_type.pk}_{self.pool}"


def type_quota_rows(quota: Quota) -> list[Row]:
    quotas, pool_ids = {each.gpu_type: each for each in quota.gpu_types}, [pool.pk for pool in pools()]
    return [
        Row(gpu_type, pool, own.guarantee_gpus_by_pool.get(pool, 0), own.limit_gpus, own.used_gpus)
        if (own := quotas.get(gpu_type.pk))
        else Row(gpu_type, pool)
        for gpu_type in gpu_types()
        for pool in pool_ids
    ]
