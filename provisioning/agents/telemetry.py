"""Turns a heartbeat into samples for charts, readings for the fleet map, and signs of life."""

from collections.abc import Iterable
from statistics import fmean

from gpuaas.common import clock, hints, live
from gpuaas.protocol.node import GpuSample, Heartbeat, Throughput
from provisioning.fleet import readings
from provisioning.workloads import idleness, metrics
from provisioning.workloads.models import Rank


def store_heartbeat(node_id: str, heartbeat: Heartbeat, ranks: Iterable[Rank]) -> None:
    gpus = {sample.uuid: sample for sample in heartbeat.gpus}
    throughputs = {each.rank_id: each for each in heartbeat.throughputs}
    activities = {each.rank_id: each for each in heartbeat.activities}
    points = {}
    for rank in ranks:
        if rank.started_at and not rank.run.ended_at:
            its_gpus = [gpus.get(uuid) for uuid in rank.gpu_uuids]
            points[rank.run.workload_id] = _point(rank, its_gpus, throughputs.get(rank.pk))
            if rank.run.workload.stop_after_idle_s:
                idleness.watch(rank.run, its_gpus, activities.get(rank.pk))
    readings.remember(node_id, heartbeat.gpus)
    metrics.remember(points)
    hints.push(
        live.news(live.OPERATORS, "readings", node_id=node_id, gpus=[each.model_dump() for each in heartbeat.gpus]),
        *(
            live.news(
                live.workload_group(workload_id),
                "sample",
                sample=point.as_sample().model_dump(mode="json"),
                throughput_unit=point.throughput_unit or None,
            )
            for workload_id, point in points.items()
            if point.rank == 0
        ),
    )


def _point(rank: Rank, gpus: list[GpuSample | None], throughput: Throughput | None) -> metrics.Point:
    utilization = [gpu.utilization_percent for gpu in gpus if gpu and gpu.utilization_percent is not None]
    memory = [gpu.memory_used_mib for gpu in gpus if gpu and gpu.memory_used_mib is not None]
    power = [gpu.power_watts for gpu in gpus if gpu and gpu.power_watts is not None]
    return metrics.Point(
        clock.to_ms(clock.now()),
        round(fmean(utilization), 1) if utilization else None,
        round(sum(memory)) if memory else None,
        throughput.value if throughput else None,
        throughput.unit if throughput else "",
        gpus=len(utilization),
        power_watts=round(sum(power), 1) if power else None,
        rank=rank.index,
    )
