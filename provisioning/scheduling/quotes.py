"""What a launch would get."""

import math

from django.conf import settings

from gpuaas.protocol.spec import WorkloadSpec
from gpuaas.protocol.workloads import Quote, Range, TimeRange
from gpuaas.scheduler.decisions import Wait
from gpuaas.scheduler.outlook import remaining_range_s
from gpuaas.scheduler.planning import plan
from provisioning.clouds.progress import BOOT_RANGE, LACKS_A_NODE, Progress
from provisioning.clouds.queries import files_kept_s, listings_that_could_hold
from provisioning.scheduling import tidings
from provisioning.scheduling.leftovers import assume_starts
from provisioning.scheduling.snapshots import Scene, read_scene, request_of
from provisioning.storage.admission import storage_notes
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
    require_funds(workload, workload.array_size or 1)
    with all_tenants():
        scene = read_scene(workload.pool, [workload])
    wait = assume_starts(scene, plan(scene.snapshot, scene.now_s, scene.policy)).get(workload.pk)
    if wait:
        renting = _renting(scene, workload, wait)
        for name, value in tidings.news(scene, {workload.pk: wait}, renting)[workload.pk].items():
            setattr(workload, name, value)
    start = expected_start(workload) if wait else TimeRange(earliest=scene.now, latest=scene.now)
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
        unfilled=None,
        quota_gpus=workload.total_gpu_milli / 1000,
        sizing=None,
        currency=settings.CURRENCY,
        starts_now=wait is None and not workload.held,
        reason=workload.reason or (explain_wait(workload) if wait else ""),
        preemptible=workload.preemptible,
        resumable=workload.resumable,
        max_run_s=workload.max_run_s,
        expected_start=None if workload.held else start,
        expected_run_s=run_s,
        likely_total_micros=total,
        stop_after_idle_s=workload.stop_after_idle_s,
        copies=workload.array_size or 1,
        notes=storage_notes(workload),
    )


def _renting(scene: Scene, workload: Workload, wait: Wait) -> dict[str, Progress]:
    found = listings_that_could_hold(workload.shape, spot=workload.preemptible) if wait.cause in LACKS_A_NODE else []
    if boot_s := max((each.boot_s for each in found if each.account.pool_id == scene.pool_id), default=0):
        low_s, high_s = (scene.now_s + part * boot_s for part in BOOT_RANGE)
        text = "A node can be rented for it, if the operator's caps and your funds allow. Booting is not billed."
        if workload.kind == "instance" and (kept_s := files_kept_s(scene.pool_id)) is not None:
            text += f" Once it is stopped, its files there may be lost after {kept_s / _HOUR_S:.3g} h."
        return {workload.pk: Progress(text, start_range_s=(low_s, high_s))}
    return {}


def _expected_run_s(scene: Scene, workload: Workload) -> Range | None:
    if workload.kind != "job":
        return Range(low=workload.max_run_s, high=workload.max_run_s) if workload.max_run_s else None
    low_s, high_s = remaining_range_s(scene.snapshot.predictor, request_of(workload), 0)
    return Range(low=math.floor(low_s), high=math.ceil(high_s))
