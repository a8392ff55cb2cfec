"""Each rule of the audit is shown a database that breaks it."""

import pytest
from django.core.management import CommandError, call_command
from django.db import connection, transaction

from gpuaas.server.auditing import RULES, audit

UNGUARD = "SET CONSTRAINTS ALL IMMEDIATE; ALTER TABLE workloads_booking DISABLE TRIGGER no_overbooking;"
DAMAGE = {
    "overbooked": f"{UNGUARD} UPDATE workloads_booking SET gpu_milli = 1001",
    "share a GPU": f"{UNGUARD} UPDATE workloads_booking SET device_id = (SELECT min(id) FROM fleet_device)",
    "until it is released": "DELETE FROM workloads_booking",
    "limit": "UPDATE workloads_run SET limit_milli = 0",
    "is evicted": "UPDATE workloads_run SET evicted_for = 'guarantee'",
    "ranks are placed": "UPDATE workloads_workload SET nodes = 2",
    "while it has a run": "UPDATE workloads_workload SET state = 'queued'",
    "last event": "DELETE FROM workloads_event WHERE state = 'running'",
    "without gaps": "UPDATE workloads_run SET started_at = started_at + interval '1 ms'",
    "price × units × time": "UPDATE billing_usagerecord SET units = 2",
    "cost, once": "UPDATE billing_usagerecord SET posted_micros = posted_micros + 1",
    "sum of its entries": "UPDATE billing_account SET balance_micros = balance_micros + 1",
    "guards": UNGUARD,
    "digests": "UPDATE tenants_apikey SET token_digest = id",
    "without isolation": "UPDATE fleet_node SET runtime = 'process'",
}


@pytest.mark.parametrize("rule", RULES)
def test_the_audit_catches_it(cloud, acme, rule):
    cloud.run(acme)
    cloud.run(cloud.add_tenant("other"))
    cloud.pass_time(hours=2)
    [damage] = [statement for words, statement in DAMAGE.items() if words in rule]
    call_command("audit")
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute(damage)
        assert audit()[rule]
        with pytest.raises(CommandError, match="broken"):
            call_command("audit")
        transaction.set_rollback(True)
