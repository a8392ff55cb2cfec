"""Charts' data. The newest samples are in Redis; a sweep folds them into each workload's bounded `History`."""

import json
from collections.abc import Iterable, Sequence
from typing import NamedTuple, cast

from django.conf import settings
from django.db import transaction

from gpuaas.common import clock, hints
from gpuaas.protocol import workloads as wire
from provisioning.workloads.models import History, Workload

RECENT_SAMPLES = 600
MOST_BUCKETS = 480
_RECENT_KEPT_S = 3600
_UNFOLDED = "samples:unfolded"

Bucket = list[float]  # its start in ms, then a sum and a count for each reading


class Point(NamedTuple):
    at_ms: int
    utilization_percent: float | None
    memory_used_mib: float | None
    throughput: float | None
    throughput_unit: str = ""

    def as_sample(self) -> wire.Sample:
        return wire.Sample(
            at=clock.from_ms(self.at_ms),
            gpu_utilization_percent=self.utilization_percent,
            gpu_memory_used_mib=self.memory_used_mib,
            throughput=self.throughput,
        )


def remember(points: dict[str, Point]) -> None:
    """By workload id."""
    if not points:
        return
    with hints.if_redis_is_up(), hints.redis().pipeline(transaction=False) as pipe:
        for workload_id, point in points.items():
            key = f"samples:{workload_id}"
            pipe.rpush(key, json.dumps(point))
            pipe.ltrim(key, -RECENT_SAMPLES, -1)
            pipe.expire(key, _RECENT_KEPT_S)
        pipe.sadd(_UNFOLDED, *points)
        pipe.execute()


def fold_recent() -> None:
    with hints.if_redis_is_up():
        pending = cast(list[bytes], hints.redis().spop(_UNFOLDED, 1_000_000))
        found = Workload.objects.filter(pk__in=[each.decode() for each in pending])
        for workload_id, tenant_id in found.values_list("pk", "tenant"):
            points = _recent(workload_id)
            with transaction.atomic():
                rows = History.objects.select_for_update()
                history, _ = rows.get_or_create(workload_id=workload_id, tenant_id=tenant_id)
                _fold(history, points)
                history.save()


def describe_metrics(workload: Workload, span: str = "all") -> wire.Metrics:
    recent = _recent(workload.pk)
    history = History.objects.filter(workload=workload).first() or History()
    _fold(history, recent)
    points = [_mean(bucket) for bucket in history.buckets]
    if recent and span == "recent":
        # Where Redis has lost the beginning of the span, the history stands in.
        since_ms = recent[-1].at_ms - RECENT_SAMPLES * settings.HEARTBEAT_MS
        points = [point for point in points if since_ms < point.at_ms < recent[0].at_ms] + recent
    return wire.Metrics(
        simulated=workload.simulated,
        gpu_memory_mib=workload.gpus * workload.gpu_type.memory_mib * workload.gpu_milli // 1000,
        throughput_unit=history.throughput_unit or None,
        samples=[point.as_sample() for point in points],
    )


def _recent(workload_id: str) -> list[Point]:
    stored: list[bytes] = []
    with hints.if_redis_is_up():
        stored = cast(list[bytes], hints.redis().lrange(f"samples:{workload_id}", 0, -1))
    return [Point(*json.loads(each)) for each in stored]


def _fold(history: History, points: Sequence[Point]) -> None:
    fresh = [point for point in points if point.at_ms > history.until_ms]
    if not fresh:
        return
    history.until_ms = fresh[-1].at_ms
    history.throughput_unit = next(
        (p.throughput_unit for p in reversed(fresh) if p.throughput_unit), history.throughput_unit
    )
    history.buckets = _merge([*history.buckets, *map(_bucket, fresh)], history.step_ms)
    while len(history.buckets) > MOST_BUCKETS:
        history.step_ms *= 2
        history.buckets = _merge(history.buckets, history.step_ms)


def _bucket(point: Point) -> Bucket:
    return [point.at_ms, *(part for value in point[1:4] for part in ((0, 0) if value is None else (value, 1)))]


def _merge(buckets: Iterable[Bucket], step_ms: int) -> list[Bucket]:
    merged: list[Bucket] = []
    for at_ms, *parts in buckets:
        if merged and merged[-1][0] // step_ms == at_ms // step_ms:
            merged[-1][1:] = [round(old + new, 4) for old, new in zip(merged[-1][1:], parts, strict=True)]
        else:
            merged.append([at_ms, *parts])
    return merged


def _mean(bucket: Bucket) -> Point:
    utilization, memory, throughput = (bucket[at] / bucket[at + 1] if bucket[at + 1] else None for at in (1, 3, 5))
    return Point(int(bucket[0]), utilization, memory, throughput)
