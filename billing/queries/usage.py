from collections.abc import Collection, Iterable
from dataclasses import dataclass

from django.db.models import Q, QuerySet

from billing import rating
from billing.models import UsageRecord
from gpuaas.common import clock
from gpuaas.protocol import billing as wire


@dataclass
class Cost:
    micros: int = 0
    billed_ms: int = 0


def usage(wanted: wire.UsageFilter) -> QuerySet[UsageRecord]:
    records = UsageRecord.objects.all()
    if wanted.workload:
        records = records.filter(workload_id=wanted.workload)
    if wanted.gpu_type:
        records = records.filter(gpu_type=wanted.gpu_type)
    if wanted.since:
        records = records.filter(Q(ended_at=None) | Q(ended_at__gt=wanted.since))
    if wanted.until:
        records = records.filter(started_at__lt=wanted.until)
    return records


def tallies(records: Iterable[UsageRecord]) -> list[tuple[UsageRecord, rating.Tally]]:
    """Up to this millisecond."""
    records, now = list(records), clock.now()
    rater = rating.Rater(record for record in records if record.ended_at is None)
    return [(record, rating.posted(record) if record.ended_at else rater.tally(record, now)) for record in records]


def costs(workload_ids: Collection[str]) -> dict[str, Cost]:
    found = {each: Cost() for each in workload_ids}
    for record, tally in tallies(UsageRecord.objects.filter(workload_id__in=workload_ids)):
        found[record.workload_id].micros += tally.micros
        found[record.workload_id].billed_ms += tally.elapsed_ms
    return found


def describe_usage(records: Iterable[UsageRecord]) -> list[wire.UsageRecord]:
    return [
        wire.UsageRecord.model_validate(
            {**vars(record), "elapsed_ms": so.elapsed_ms, "covered_ms": so.covered_ms, "cost_micros": so.micros}
        )
        for record, so in tallies(records)
    ]
