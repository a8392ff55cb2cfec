"""Metering. Provisioning reports when use begins and ends; this posts what it cost."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta

from django.db import transaction

from billing.models import Book, Transfer, UsageRecord
from gpuaas.common import clock, hints, live

# An hour is posted this long after it ends, by when most nodes have reported what ended inside it.
_SETTLING = timedelta(minutes=2)
_BATCH = 1000


@dataclass(frozen=True)
class Use:
    reference: str
    tenant_id: str
    workload_id: str
    workload_name: str
    member: str
    api_key_id: str | None
    labels: dict[str, str]
    sku: str
    gpu_type: str
    gpu_milli: int
    units: int
    price_micros_per_hour: int


def open_usage(use: Use, *, at: datetime) -> None:
    UsageRecord.objects.create(**asdict(use), started_at=at, posted_until=at)
    _announce(use.tenant_id)


def cap_usage(reference: str, *, until: datetime | None) -> None:
    """Nothing after `until` is billed. None lifts the cap."""
    UsageRecord.objects.filter(reference=reference, ended_at=None).update(billable_until=until)


@transaction.atomic
def close_usage(reference: str, *, at: datetime) -> None:
    """Does nothing when no use is open. An end that is reported late undoes whatever was posted beyond it."""
    record = UsageRecord.objects.select_for_update().filter(reference=reference, ended_at=None).first()
    if record:
        record.ended_at = record.billed_until(at)
        _post([record], until=record.ended_at)
        _announce(record.tenant_id)


def lock_usage(references: list[str]) -> None:
    """For closing several in one transaction: like metering, it must lock all records before any account."""
    list(UsageRecord.objects.select_for_update().filter(reference__in=references, ended_at=None).order_by("pk"))


def post_finished_hours() -> None:
    """However often it runs, it adds one transfer per open record per hour at most."""
    hour = (clock.now() - _SETTLING).replace(minute=0, second=0, microsecond=0)
    due = UsageRecord.objects.filter(ended_at=None, posted_until__lt=hour)
    ids = list(due.order_by("tenant", "pk").values_list("pk", flat=True))
    for first in range(0, len(ids), _BATCH):
        with transaction.atomic():
            _post(list(due.select_for_update(skip_locked=True).filter(pk__in=ids[first : first + _BATCH])), until=hour)


def _post(records: list[UsageRecord], *, until: datetime) -> None:
    Transfer.objects.bulk_create(_differences(records, until))
    for record in records:
        record.posted_micros, record.posted_until = record.cost_micros_at(until), record.billed_until(until)
    UsageRecord.objects.bulk_update(records, ["posted_micros", "posted_until", "ended_at"])


def _differences(records: list[UsageRecord], until: datetime) -> Iterable[Transfer]:
    for record in records:
        if owed := record.cost_micros_at(until) - record.posted_micros:
            yield Transfer(
                tenant_id=record.tenant_id,
                kind="usage" if owed > 0 else "correction",
                debit=Book.FUNDS if owed > 0 else Book.REVENUE,
                credit=Book.REVENUE if owed > 0 else Book.FUNDS,
                amount_micros=abs(owed),
                usage=record,
                memo=record.workload_name,
            )


def _announce(tenant_id: str) -> None:
    hints.push(live.news(live.tenant_group(tenant_id), "balance"))
