"""The one applier of a pool: under the pool's lock it plans, rechecks what others may have changed, and commits."""

from collections.abc import Collection, Iterator, Mapping

from django.db import transaction

from billing.queries.balances import funded
from gpuaas.protocol.workloads import State
from gpuaas.scheduler import model as pure
from gpuaas.scheduler.decisions import Plan
from gpuaas.scheduler.planning import plan
from provisioning.clouds.autoscaler import Autoscaler
from provisioning.fleet.queries import lock_pool
from provisioning.scheduling import evictions, learning, placements, quotas, standings, tidings
from provisioning.scheduling.leftovers import assume_starts
from provisioning.scheduling.snapshots import BULKY, Scene, read_scene
from provisioning.workloads.models import Run, Workload
from tenants.models import Tenant
from tenants.queries import lock_tenants


@transaction.atomic
def run_cycle(pool_id: str) -> None:
    pool = lock_pool(pool_id)
    learning.learn_run_times(pool_id)
    autoscaler = Autoscaler.of(pool_id)
    scene = read_scene(pool)
    apply_plan(scene, plan(scene.snapshot, scene.now_s, scene.policy), autoscaler)


def apply_plan(scene: Scene, decided: Plan, autoscaler: Autoscaler | None = None) -> None:
    waits = assume_starts(scene, decided)
    news = tidings.news(scene, waits, autoscaler.decide(scene, decided, waits) if autoscaler else {})
    # Limits and funds span pools, and a workload can be stopped or resized at any time.
    tenants = lock_tenants({scene.waiting[each].tenant_id for each in decided.starts})
    claimants = {each.for_request for each in decided.evictions.values() if each.for_request}
    current = _lock_unchanged(scene, {*decided.starts, *decided.evictions, *claimants, *news})

    tidings.tell({each: fields for each, fields in news.items() if each in current}, current)
    admitted = list(_within_quota([current[each] for each in decided.starts if each in current], tenants))
    started = {each.pk for each in placements.start(admitted, decided.starts, tenants)}
    evictions.evict(decided.evictions, current)
    for refused in decided.starts.keys() - started:
        scene.snapshot.enqueue(scene.snapshot.vacate(refused).request)
    learning.learn_waits(scene, (scene.waiting[each] for each in decided.starts if each in started))
    standings.record(scene, decided)
    if autoscaler:
        autoscaler.finish(current[each] for each in started)


def _lock_unchanged(scene: Scene, workload_ids: Collection[str]) -> dict[str, Workload]:
    """Those that are still what was planned for. A run that has only begun since then is the same run."""

    def outline(workload: Workload) -> object:
        state = State.RUNNING if workload.state == State.STARTING else workload.state
        return state, workload.shape, workload.queued_at

    seen = {**scene.waiting, **{each: run.workload for each, run in scene.runs.items()}}
    locked = Workload.objects.filter(pk__in=workload_ids).defer(*BULKY).select_for_update(no_key=True).order_by("pk")
    return {each.pk: each for each in locked if outline(each) == outline(seen[each.pk])}


def _within_quota(workloads: list[Workload], tenants: Mapping[str, Tenant]) -> Iterator[Workload]:
    used, with_funds = quotas.used_milli(Run.objects.filter(tenant__in=tenants)), funded(tenants)
    for workload in workloads:
        limits, its_use = quotas.limits_milli(tenants[workload.tenant_id]), used[workload.tenant_id]
        gpu_type, milli = workload.gpu_type_id, workload.total_gpu_milli
        counters = {pure.ANY: pure.ANY, gpu_type: gpu_type, pure.EACH_USER: pure.user_key(workload.owner_id)}
        fits = all(its_use[counter] + milli <= limits[name] for name, counter in counters.items() if name in limits)
        if fits and workload.tenant_id in with_funds:
            its_use.update(dict.fromkeys(counters.values(), milli))
            yield workload
