from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import date, timedelta

from django.conf import settings
from django.db.models import OuterRef, Q, QuerySet, Subquery, Sum
from django.db.models.functions import TruncDate

from billing.models import Account, Book, Transfer, UsageRecord
from gpuaas.common import clock
from gpuaas.protocol import billing as wire
from tenants.models import Tenant

_WITHIN_A_DAY = Q(ended_at__isnull=False, ended_at__date=TruncDate("started_at"))


@dataclass
class Cost:
    micros: int = 0
    billed_ms: int = 0


def balances(tenant_ids: Collection[str]) -> dict[str, wire.Balance]:
    """The ledger's balance, less the use that is not yet posted."""
    now = clock.now()
    funds = Account.objects.filter(book=Book.FUNDS)
    posted = {account.tenant_id: int(account.balance_micros) for account in funds.filter(tenant__in=tenant_ids)}
    unposted: dict[str, int] = defaultdict(int)
    burn: dict[str, int] = defaultdict(int)
    # An open record brings its tenant's account along in one statement, so a posting is seen in both or in neither.
    its_funds = Subquery(funds.filter(tenant=OuterRef("tenant")).values("balance_micros"))
    for record in UsageRecord.objects.filter(tenant__in=tenant_ids, ended_at=None).annotate(funds=its_funds):
        posted[record.tenant_id] = int(record.funds or 0)
        unposted[record.tenant_id] += record.cost_micros_at(now) - record.posted_micros
        if record.billable_until is None or record.billable_until > now:
            burn[record.tenant_id] += record.price_micros_per_hour * record.units
    return {
        each: wire.Balance(
            balance_micros=posted.get(each, 0) - unposted[each],
            burn_micros_per_hour=burn[each],
            currency=settings.CURRENCY,
        )
        for each in tenant_ids
    }


def balance(tenant: Tenant) -> wire.Balance:
    return balances([tenant.pk])[tenant.pk]


def funded(tenant_ids: Collection[str]) -> set[str]:
    return {each for each, found in balances(tenant_ids).items() if found.balance_micros > 0}


def costs(workload_ids: Collection[str]) -> dict[str, Cost]:
    now = clock.now()
    found = {each: Cost() for each in workload_ids}
    for record in UsageRecord.objects.filter(workload_id__in=workload_ids):
        found[record.workload_id].micros += record.cost_micros_at(now)
        found[record.workload_id].billed_ms += record.elapsed_ms_at(now)
    return found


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


def describe_usage(records: Iterable[UsageRecord]) -> list[wire.UsageRecord]:
    now = clock.now()
    return [
        wire.UsageRecord.model_validate(
            {**vars(record), "elapsed_ms": record.elapsed_ms_at(now), "cost_micros": record.cost_micros_at(now)}
        )
        for record in records
    ]


def ledger() -> QuerySet[Transfer]:
    return Transfer.objects.all()


def spend_by_day(days: int) -> dict[date, int]:
    """In micros, for each UTC day up to today. Use that spans midnight is split there."""
    now, day = clock.now(), timedelta(days=1)
    first = now.replace(hour=0, minute=0, second=0, microsecond=0) - (days - 1) * day
    midnights = [first + each * day for each in range(days)]
    spend = {midnight.date(): 0 for midnight in midnights}
    for record in usage(wire.UsageFilter(since=first)).exclude(_WITHIN_A_DAY):
        for midnight in midnights:
            spend[midnight.date()] += record.cost_micros_at(min(now, midnight + day)) - record.cost_micros_at(midnight)
    # Most records are of this kind, so the database sums them.
    short = UsageRecord.objects.filter(_WITHIN_A_DAY, started_at__range=(first, now))
    for started_on, micros in short.values_list("started_at__date").annotate(Sum("posted_micros")):
        spend[started_on] += micros
    return spend


def total_burn_micros_per_hour() -> int:
    """Of every tenant in scope."""
    burning = set(UsageRecord.objects.filter(ended_at=None).values_list("tenant", flat=True))
    return sum(each.burn_micros_per_hour for each in balances(burning).values())
