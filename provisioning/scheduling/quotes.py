"""What a launch would get."""

import math

from django.conf import settings

from gpuaas.protocol.spec import WorkloadSpec
from gpuaas.protocol.workloads import Quote, Range, TimeRange
from gpuaas.scheduler.outlook import remaining_range_s
from gpuaas.scheduler.planning import plan
from provisioning.scheduling import forecasts
from provisioning.scheduling.leftovers import assume_starts, stored_form
from provisioning.scheduling.snapshots import Scene, read_scene, request_of
from provisioning.workloads.admission import draft_workload
from provisioning.workloads.expectations import expected_start
from provisioning.workloads.funding import require_funds
from provisioning.workloads.models import Workload
from provisioning.workloads.waits import explain_wait
from tenants.access import Actor, all_tenants

_HOUR_S = 3600


def quote(spec: WorkloadSpec, *, actor: Actor) -> Quote:
    """Plans the pool as if the workload had joined its queue. It refuses whatever a launch would."""
    workload = draft_workload(spec, actor=actor)
    require_funds(workload)
    with all_tenants():
        scene = read_scene(workload.pool, [workload])
    wait = assume_starts(scene, plan(scene.snapshot, scene.now_s, scene.policy)).get(workload.pk)
    if wait:
        workload.wait = stored_form(wait)
        workload.forecast = forecasts.foretell_starts(scene, {workload.pk: wait}).get(workload.pk)
    hourly_micros = workload.price_micros_per_hour * workload.gpus * workload.nodes
    run_s = _expected_run_s(scene, workload)
    total = run_s and Range(low=hourly_micros * run_s.low // _HOUR_S, high=hourly_micros * run_s.high // _HOUR_S)
    return Quote(
        offer=workload.offer_id,
        gpus=workload.gpus,
        nodes=workload.nodes,
        pool=workload.pool_id,
        price_micros_per_hour=workload.price_micros_per_hour,
        total_micros_per_hour=hourly_micros,
        currency=settings.CURRENCY,
        starts_now=wait is None,
        reason=explain_wait(workload) if wait else "",
        preemptible=workload.preemptible,
        resumable=workload.resumable,
        max_run_s=workload.max_run_s,
        expected_start=expected_start(workload) if wait else TimeRange(earliest=scene.now, latest=scene.now),
        expected_run_s=run_s,
        likely_total_micros=total,
    )


def _expected_run_s(scene: Scene, workload: Workload) -> Range | None:
    if workload.kind != "job":
        return Range(low=workload.max_run_s, high=workload.max_run_s) if workload.max_run_s else None
    low_s, high_s = remaining_range_s(scene.snapshot.predictor, request_of(workload), 0)
    return Range(low=math.floor(low_s), high=math.ceil(high_s))
