"""A throwaway install with a month of use in it, for the billing benchmarks."""

import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import django
from django.core.management import call_command
from django.db import connection, transaction

from gpuaas.server.launcher.ports import free_port
from gpuaas.server.launcher.postgres import Postgres
from tests.rigs.stores import django_settings, new_redis, running

MONTH = "2026-03"
# Closed records, posted as the meter would have posted them. Each lies within one day.
_FILL = [
    """INSERT INTO tenants_tenant (id, slug, name, limit_milli, type_limits_milli, weight, created_at)
       SELECT 'ten_' || lpad(n::text, 20, '0'), 't' || n, 'Tenant ' || n, 64000, '{}', 1, %(first)s::date
       FROM generate_series(0, %(tenants)s - 1) AS n""",
    """INSERT INTO billing_customer (tenant_id, name, address, country, tax_id, email, mode, credit_limit_micros,
                                     order_number, requires_cost_centre, open_month)
       SELECT id, '', '', 'DE', '', '', 'postpaid', 1e14, '', false, '' FROM tenants_tenant""",
    """INSERT INTO billing_usagerecord (id, tenant_id, reference, meter, workload_id, workload_name, member, labels,
           cost_centre, sku, gpu_type, gpu_milli, unit, units, preemptible, list_price_micros_per_hour,
           price_micros_per_hour, started_at, ended_at, posted_until, posted_micros, posted_covered_ms)
       SELECT 'use_' || padded, 'ten_' || lpad((n %% %(tenants)s)::text, 20, '0'), 'run_' || padded, 'gpu',
              'wl_' || padded, 'job-' || n, 'member' || n %% 7 || '@example.com', '{}', 'cc' || n %% 3, sku, sku,
              units * 1000, 'GPU', units, false, price, price, start, start + ms * interval '1 ms',
              start + ms * interval '1 ms', price * units * ms / 3600000, 0
       FROM generate_series(0::bigint, %(records)s - 1) AS n, LATERAL (
           SELECT lpad(n::text, 20, '0') AS padded, (ARRAY['a100', 'h100', 'h200'])[1 + n / 7 %% 3] AS sku,
                  (ARRAY[1490000, 2990000, 3990000])[1 + n / 7 %% 3]::bigint AS price, 1 + n / 11 %% 8 AS units,
                  1000 + n * 7919 %% 3600000 AS ms,
                  %(first)s::timestamptz + (n * 31 / %(records)s * 86400 + n %% 79000) * interval '1 s' AS start
       ) AS its""",
    """INSERT INTO billing_charge (tenant_id, usage_id, member, cost_centre, day, invoice_month, late_from, micros,
                                   elapsed_ms, covered_ms)
       SELECT tenant_id, id, member, cost_centre, started_at::date, %(month)s, '', posted_micros,
              extract(epoch FROM ended_at - started_at) * 1000, 0 FROM billing_usagerecord""",
    """INSERT INTO billing_transfer (id, tenant_id, at, kind, debit, credit, amount_micros, memo, key, usage_id, day,
                                     invoice_month)
       SELECT 'txn_' || substr(id, 5), tenant_id, ended_at, 'usage', 'unbilled', 'revenue', posted_micros,
              workload_name, '', id, started_at::date, %(month)s FROM billing_usagerecord""",
]


@contextmanager
def stores() -> Iterator[None]:
    """A migrated database that syncs to disk, as an install's does. Import models only inside it."""
    with tempfile.TemporaryDirectory(prefix="gpuaas-benchmark-") as name:
        folder = Path(name)
        postgres, redis = Postgres(folder / "postgres", free_port(), secrets.token_hex(16)), new_redis(folder)
        os.environ.update(django_settings(folder, postgres, redis))
        with running(postgres), running(redis):
            django.setup()
            call_command("migrate", verbosity=0)
            try:
                yield
            finally:
                connection.close_pool()


def fill_month(tenants: int, records: int) -> None:
    """Postpaid tenants `t0`, `t1` and so on, whose use is spread over `MONTH`."""
    values = {"tenants": tenants, "records": records, "month": MONTH, "first": f"{MONTH}-01"}
    with transaction.atomic(), connection.cursor() as cursor:
        # Checking each reference would take longer than the benchmarks. The ledger's own trigger must still run.
        cursor.execute("ALTER TABLE billing_transfer ENABLE ALWAYS TRIGGER ledger_keeps_balances")
        cursor.execute("SET LOCAL session_replication_role = replica")
        for statement in _FILL:
            cursor.execute(statement, values)
    with connection.cursor() as cursor:
        cursor.execute("VACUUM ANALYZE")
