"""Where each tenant stands, to this millisecond."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import JSONField
from django.db.models.expressions import RawSQL

from billing import tax
from billing.models import HOLDING_GPUS, Account, Book, Customer, UsageRecord
from billing.queries.parties import customers
from billing.rating import MS_PER_HOUR, Rater
from gpuaas.common import clock
from gpuaas.protocol import billing as wire
from gpuaas.protocol import parties
from gpuaas.protocol.billing import Mode
from tenants.models import Tenant

_ITS_BOOKS = """
    SELECT jsonb_object_agg(book, balance_micros) FROM billing_account WHERE tenant_id = billing_usagerecord.tenant_id
"""
_HORIZON_HOURS = 100 * 365 * 24


def books(tenant_ids: Collection[str]) -> dict[str, dict[str, int]]:
    """Credits less debits, by tenant and book."""
    found: dict[str, dict[str, int]] = {each: defaultdict(int) for each in tenant_ids}
    accounts = Account.objects.filter(tenant__in=tenant_ids).values_list("tenant", "book", "balance_micros")
    for tenant_id, book, micros in accounts:
        found[tenant_id][book] = int(micros)
    return found


def balances(tenant_ids: Collection[str]) -> dict[str, wire.Balance]:
    now, posted, rules = clock.now(), books(tenant_ids), tax.rules()
    unposted: dict[str, int] = defaultdict(int)
    burn: dict[str, int] = defaultdict(int)
    # An open record brings its tenant's accounts along in one statement, so a posting is seen in both or in neither.
    its_books = RawSQL(_ITS_BOOKS, [], JSONField())
    records = UsageRecord.objects.filter(tenant__in=tenant_ids, ended_at=None).annotate(books=its_books)
    rater = Rater(records)
    for record in records:
        posted[record.tenant_id] = defaultdict(int, record.books or {})
        unposted[record.tenant_id] += rater.tally(record, now).micros - record.posted_micros
        burn[record.tenant_id] += rater.micros_per_hour(record, now)
    return {
        each: _balance(customer, posted[each], unposted[each], burn[each], tax.treatment(customer, rules).rate_ppm, now)
        for each, customer in customers(tenant_ids).items()
    }


def balance(tenant: Tenant) -> wire.Balance:
    return balances([tenant.pk])[tenant.pk]


def unreported_micros(tenant: Tenant) -> int:
    """What runs on lost nodes have cost since their last report, before tax, if they have run on."""
    now = clock.now()
    capped = UsageRecord.objects.filter(tenant=tenant, meter__in=HOLDING_GPUS, ended_at=None, billable_until__lt=now)
    hourly = ((each.price_micros_per_hour * each.units, now - each.billed_until(now)) for each in capped)
    return sum(micros * (silence // clock.MILLISECOND) // MS_PER_HOUR for micros, silence in hourly)


def funded(tenant_ids: Collection[str]) -> set[str]:
    return {each for each, found in balances(tenant_ids).items() if is_funded(found)}


def is_funded(found: wire.Balance) -> bool:
    return found.spendable_micros is None or found.spendable_micros > 0


def spending_tenants() -> set[str]:
    return set(UsageRecord.objects.filter(ended_at=None).values_list("tenant", flat=True).distinct())


def total_burn_micros_per_hour() -> int:
    """Of every tenant in scope."""
    return sum(each.burn_micros_per_hour for each in balances(spending_tenants()).values())


def describe_customers(tenants: Iterable[Tenant]) -> list[parties.Customer]:
    by_id = {tenant.pk: tenant for tenant in tenants}
    profiles, found = customers(by_id), balances(by_id)
    return [
        parties.Customer.model_validate({**vars(tenant), "profile": profiles[each], "balance": found[each]})
        for each, tenant in by_id.items()
    ]


def _balance(
    customer: Customer, posted: Mapping[str, int], unposted: int, burn: int, rate_ppm: int, now: datetime
) -> wire.Balance:
    to_draw = min(posted[Book.CREDIT], max(0, unposted))
    credit, uninvoiced = posted[Book.CREDIT] - to_draw, unposted - to_draw - posted[Book.UNBILLED]
    its_tax = max(0, uninvoiced) * rate_ppm // tax.MILLION
    micros = posted[Book.FUNDS] + credit + posted[Book.RECEIVABLE] - uninvoiced - its_tax
    limit = customer.credit_limit_micros if customer.mode == Mode.POSTPAID else 0
    spendable = None if customer.mode == Mode.INTERNAL else micros + limit
    runs_out_at = None
    if burn and spendable is not None:
        untaxed = max(0, min(credit, spendable))
        hours = (untaxed + max(0, spendable - untaxed) * tax.MILLION // (tax.MILLION + rate_ppm)) / burn
        runs_out_at = now + timedelta(seconds=round(hours * 3600)) if hours < _HORIZON_HOURS else None
    return wire.Balance(
        balance_micros=micros,
        burn_micros_per_hour=burn,
        currency=settings.CURRENCY,
        mode=customer.mode,
        spendable_micros=spendable,
        runs_out_at=runs_out_at,
        funds_micros=posted[Book.FUNDS],
        credit_micros=credit,
        uninvoiced_micros=uninvoiced,
        uninvoiced_tax_micros=its_tax,
        owed_micros=-posted[Book.RECEIVABLE],
        credit_limit_micros=limit,
    )
