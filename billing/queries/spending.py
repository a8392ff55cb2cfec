"""What was spent in a period: the posted charges, and the use that is not posted yet."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import date, datetime, timedelta

from django.db.models import Min, Sum

from billing import months
from billing.models import Charge, UsageRecord
from billing.queries.balances import balance
from billing.rating import Rater, Tally
from gpuaas.common import clock
from gpuaas.protocol import billing as wire
from tenants.models import Tenant

_WEEK, _HOUR = timedelta(days=7), timedelta(hours=1)


@dataclass(frozen=True)
class Unposted:
    record: UsageRecord
    day: date
    tally: Tally


class OpenUse:
    """Read it after the charges that it completes: then a posting in between is missed once, and never doubled."""

    def __init__(self, tenant_ids: Collection[str]) -> None:
        self.now = clock.now()
        self.records = list(UsageRecord.objects.filter(tenant__in=tenant_ids, ended_at=None))
        self.rater = Rater(self.records)

    def unposted(self) -> Iterator[Unposted]:
        for record in self.records:
            since = record.posted_until
            while since < record.billed_until(self.now):
                until = min(self.now, months.midnight(since.date() + months.DAY))
                yield Unposted(record, since.date(), self.rater.tally(record, until) - self.rater.tally(record, since))
                since = until


def spend_by_day(tenant: Tenant, first: date) -> dict[date, int]:
    """In micros, for each UTC day from `first` to today."""
    charges = Charge.objects.filter(tenant=tenant, day__gte=first)
    spend = Counter(dict(charges.values_list("day").annotate(Sum("micros"))))
    for each in OpenUse([tenant.pk]).unposted():
        spend[each.day] += each.tally.micros
    days = (first + number * months.DAY for number in range((clock.now().date() - first).days + 1))
    return {day: spend[day] for day in days}


def forecast(tenant: Tenant) -> wire.Forecast:
    now = clock.now()
    month, week_ago = months.of(now), (now - _WEEK).date()
    spend = spend_by_day(tenant, min(week_ago, months.days(month)[0]))
    spent = sum(micros for day, micros in spend.items() if months.of(day) == month)
    lately = sum(micros for day, micros in spend.items() if day >= week_ago)
    mean_per_hour = lately // (max(months.DAY, now - _watched_since(tenant, week_ago)) // _HOUR)
    ahead = max(mean_per_hour, balance(tenant).burn_micros_per_hour) * (
        (months.end(month) - now) // timedelta(seconds=1)
    )
    return wire.Forecast(month=month, spent_micros=spent, forecast_micros=spent + ahead // 3600)


def _watched_since(tenant: Tenant, week_ago: date) -> datetime:
    """A new tenant's mean is over the days that it has had."""
    first_day = Charge.objects.filter(tenant=tenant).aggregate(first=Min("day"))["first"]
    return months.midnight(max(week_ago, first_day or clock.now().date()))
