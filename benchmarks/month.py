"""Times a month's close and the meter's ticks, each beside bare SQL: python -m benchmarks.month [--records N]"""

import argparse
import sys
import time
from collections.abc import Callable
from datetime import datetime, timedelta

from django.db import connection, transaction

from benchmarks.billing_rig import MONTH, fill_month, stores
from billing import months
from gpuaas.common import clock

# The least that any implementation must do, with no grants, budgets, tax, numbering or documents.
_BARE_CLOSE = """
    SELECT tenant_id, sku, price_micros_per_hour, sum(posted_micros) FROM billing_usagerecord GROUP BY 1, 2, 3
"""
_BARE_POSTING = """
    WITH posted AS (UPDATE billing_usagerecord SET posted_micros = posted_micros + 1 WHERE ended_at IS NULL RETURNING *)
    INSERT INTO billing_transfer (id, tenant_id, at, kind, debit, credit, amount_micros, memo, key, usage_id,
                                  invoice_month)
    SELECT 'bare' || substr(id, 4), tenant_id, now(), 'usage', 'unbilled', 'revenue', 1, '', '', id, '' FROM posted
"""


def timed(act: Callable[[], object]) -> float:
    began = time.perf_counter()
    act()
    return time.perf_counter() - began


def bare(statement: str) -> float:
    with transaction.atomic(), connection.cursor() as cursor:
        taken_s = timed(lambda: cursor.execute(f"SET CONSTRAINTS ALL IMMEDIATE; {statement}"))
        transaction.set_rollback(True)
    return taken_s


def set_clock(moment: datetime) -> None:
    clock.source = lambda: clock.to_ms(moment) * 1_000_000


def report(what: str, ours_s: float, bare_s: float) -> None:
    sys.stdout.write(f"{what:44} {ours_s:6.2f} s, {ours_s / bare_s:5.1f} times bare SQL's {bare_s:.2f} s\n")


def close() -> None:
    from billing.models import MonthClose, TaxRule
    from billing.operations.closing import continue_closing
    from billing.queries.documents import invoices

    def close_all() -> None:
        MonthClose.objects.create(month=MONTH)
        while continue_closing():
            pass

    TaxRule.objects.create(country="DE", name="VAT", rate_ppm=190_000)
    bare_s, ours_s = bare(_BARE_CLOSE), timed(close_all)
    report(f"close: {invoices().count()} invoices", ours_s, bare_s)


def meter(running: int, start: datetime) -> None:
    """Every tenant has granted credit to draw on, and a budget with a hard stop."""
    from billing import tasks
    from billing.models import Budget, UsageRecord
    from billing.operations.grants import grant_credit
    from gpuaas.protocol.billing import GrantDraft
    from tenants.access import Actor
    from tenants.models import Tenant, User

    tenants, actor = list(Tenant.objects.all()), Actor(User(email="finance@example.com"))
    for tenant in tenants:
        grant_credit(tenant, GrantDraft(amount_micros=10**12), actor=actor)
        Budget.objects.create(tenant=tenant, name="All", amount_micros=10**13, alert_percents=[80], hard_stop=True)
    examples = list(UsageRecord.objects.order_by("pk")[:running])
    for each in examples:
        each.pk, each.ended_at, each.posted_micros = f"{each.pk}o", None, 0
        each.reference, each.started_at, each.posted_until = each.pk, start, start
    UsageRecord.objects.bulk_create(examples)
    bare_s = bare(_BARE_POSTING)
    set_clock(start + timedelta(minutes=30))
    report("meter: a tick within the hour", timed(tasks.meter), bare_s)
    set_clock(start + timedelta(minutes=63))
    ticks_s = []
    while UsageRecord.objects.filter(ended_at=None, posted_until=start).exists():
        ticks_s.append(timed(tasks.meter))
    report("meter: the longest tick that posts the hour", max(ticks_s), bare_s)
    report(f"meter: all {len(ticks_s)} ticks that post the hour", sum(ticks_s), bare_s)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=1_000_000)
    records = parser.parse_args().records
    with stores():
        from gpuaas.server import money_rules
        from tenants.access import all_tenants

        fill_month(records // 1000, records)
        with all_tenants():
            # On the month's last day, when budgets have the most to add up.
            set_clock(start := months.end(MONTH) - timedelta(hours=3))
            meter(records // 100, start)
            set_clock(months.end(MONTH))
            close()
        with connection.cursor() as cursor:
            for rule, query in money_rules.RULES.items():
                cursor.execute(query)
                assert not cursor.fetchall(), rule


if __name__ == "__main__":
    main()
