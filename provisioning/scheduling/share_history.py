"""Tenants' shares of a pool over time. Each span keeps a fixed number of steps, so the storage is bounded."""

from collections.abc import Mapping
from datetime import datetime, timedelta

from django.conf import settings

from gpuaas.common import clock
from gpuaas.common.errors import named
from gpuaas.protocol import queue as wire
from gpuaas.scheduler.fairness import Share
from gpuaas.scheduler.model import WHOLE
from provisioning.fleet.queries import pools
from provisioning.scheduling.models import ShareSample
from tenants.models import Tenant

# Each span's length, and its step in seconds.
_SPANS = {
    "hour": (timedelta(hours=1), settings.SHARE_BEAT_S),
    "day": (timedelta(days=1), 600),
    "week": (timedelta(days=7), 3600),
    "month": (timedelta(days=30), 4 * 3600),
}
_NOTHING = (0, 0, 0)


def step_start(moment: datetime, step_s: int) -> datetime:
    return clock.from_ms(clock.to_ms(moment) // (step_s * 1000) * step_s * 1000)


def add_sample(pool_id: str, now: datetime, shares: Mapping[str, Share]) -> None:
    """Callers hold the pool's lock."""
    for span, (length, step_s) in _SPANS.items():
        sample, is_new = ShareSample.objects.get_or_create(pool_id=pool_id, span=span, at=step_start(now, step_s))
        sample.beats += 1
        for tenant_id, share in shares.items():
            if any(figures := (share.used_milli, round(share.entitled_milli), share.guarantee_milli)):
                before = sample.sums_milli.get(tenant_id, _NOTHING)
                sample.sums_milli[tenant_id] = [sum(pair) for pair in zip(before, figures, strict=True)]
        sample.save(update_fields=["beats", "sums_milli"])
        if is_new:
            ShareSample.objects.filter(pool=pool_id, span=span, at__lt=now - length).delete()


def describe_fairness(wanted: wire.FairnessOptions, tenant: Tenant | None) -> wire.Fairness:
    """Of one tenant or, with None, of all that have had a share."""
    named(pools(), "pool", wanted.pool)
    length, step_s = _SPANS[wanted.span]
    samples = ShareSample.objects.filter(pool=wanted.pool, span=wanted.span, at__gte=clock.now() - length)
    if tenant:
        own = samples.order_by("at").values_list("at", "beats", f"sums_milli__{tenant.pk}")
        steps, tenants = [(at, beats, {tenant.pk: sums or _NOTHING}) for at, beats, sums in own], [tenant]
    else:
        steps = list(samples.order_by("at").values_list("at", "beats", "sums_milli"))
        tenants = list(Tenant.objects.filter(pk__in={each for *_, sums in steps for each in sums}).order_by("slug"))

    def means(tenant_id: str, figure: int) -> list[float]:
        return [round(sums.get(tenant_id, _NOTHING)[figure] / beats) / WHOLE for _, beats, sums in steps]

    series = [
        wire.ShareSeries(
            tenant=each.slug,
            name=each.name,
            used_gpus=means(each.pk, 0),
            entitled_gpus=means(each.pk, 1),
            guarantee_gpus=means(each.pk, 2),
        )
        for each in tenants
    ]
    return wire.Fairness(pool=wanted.pool, span=wanted.span, step_s=step_s, at=[at for at, *_ in steps], tenants=series)
