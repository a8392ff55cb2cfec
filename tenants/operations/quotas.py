from django.db import transaction
from django.db.models import Sum

from gpuaas.common import hints, live
from gpuaas.common.errors import Invalid
from gpuaas.protocol.tenants import QuotaChange
from tenants import audit, queries
from tenants.access import Actor
from tenants.models import Guarantee, Tenant


@transaction.atomic
def change_quota(tenant: Tenant, change: QuotaChange, *, actor: Actor) -> Tenant:
    """Work that is running goes on, even above a lowered limit."""
    tenant = queries.lock_tenant(tenant)
    if change.limit_gpus is not None:
        tenant.limit_milli = round(change.limit_gpus * 1000)
    if change.weight is not None:
        tenant.weight = change.weight
    if change.guarantee_gpus is not None:
        defaults = {"gpu_milli": round(change.guarantee_gpus * 1000)}
        Guarantee.objects.update_or_create(tenant=tenant, pool=change.pool, defaults=defaults)
    guaranteed_milli = Guarantee.objects.filter(tenant=tenant).aggregate(sum=Sum("gpu_milli", default=0))["sum"]
    if guaranteed_milli > tenant.limit_milli:
        field = "limit_gpus" if change.guarantee_gpus is None else "guarantee_gpus"
        guarantee, limit = guaranteed_milli / 1000, tenant.limit_milli / 1000
        raise Invalid({field: f"The guarantee ({guarantee:g} GPUs) would be above the limit ({limit:g})."})
    tenant.save(update_fields=["limit_milli", "weight"])
    audit.record(actor, "quota.change", tenant.slug, tenant=tenant, **change.model_dump(exclude_none=True))
    hints.push(live.news(live.tenant_group(tenant.pk), "quota"), live.news(live.OPERATORS, "quota"))
    return tenant
