from datetime import timedelta
from threading import Barrier

import pytest

from billing.operations.payments import refundable_micros
from billing.queries.ledger import payments
from provisioning.workloads.operations import lifecycle
from tenants.access import all_tenants
from tests.rigs.books import APRIL, MARCH, UNIT, add_customer, close_march, open_shop, pay, use
from tests.rigs.cloud import at_once


def grant(cloud, micros, **fields):
    return cloud.operator.post("finance/tenants/acme/credits", amount_micros=micros, **fields)


def parts(api):
    found = api.get("balance")
    return found["credit_micros"] / UNIT, found["uninvoiced_micros"] / UNIT, found["balance_micros"] / UNIT


def test_credit_is_spent_before_cash_and_is_never_refundable(shop):
    acme = add_customer(shop, mode="prepaid")
    pay(shop, 10 * UNIT)
    grant(shop, 5 * UNIT)
    use(shop, acme, 3)
    assert parts(acme) == (2, 0, 12)
    with all_tenants():
        assert refundable_micros(payments().get()) == 10 * UNIT
        use(shop, acme, 6)
        assert refundable_micros(payments().get()) == 6 * UNIT
    assert parts(acme) == (0, 4, 6)


def test_credit_pays_for_use_up_to_the_moment_that_it_expires(shop):
    acme = add_customer(shop)
    grant(shop, UNIT)
    grant(shop, 5 * UNIT, expires_at=(MARCH + timedelta(minutes=90)).isoformat())
    job = shop.run(acme, kind="job", command=["train"])
    shop.clock.advance(hours=4)
    shop.nodes[0].exit(job)
    shop.sweep()
    assert parts(acme) == (0, 1.5, -1.5)
    assert [each["amount_micros"] for each in acme.list("ledger") if each["kind"] == "expiry"] == [3_500_000]


def test_use_that_is_corrected_gives_back_credit_and_not_cash(shop):
    acme = add_customer(shop)
    grant(shop, 10 * UNIT)
    job = shop.run(acme, kind="job", command=["train"])
    shop.pass_time(hours=4.5)
    shop.nodes[0].exit(job, age_ms=3 * 3_600_000)
    assert parts(acme) == (8.5, 0, 8.5)


def test_a_grant_also_pays_what_a_prepaid_tenant_overspent(shop):
    acme = add_customer(shop, mode="prepaid")
    grant(shop, UNIT)
    use(shop, acme, 1.5)
    assert parts(acme)[2] < 0
    grant(shop, 10 * UNIT)
    assert close_march(shop, acme)["total_micros"] == 0


def test_only_unspent_credit_can_be_taken_back(shop):
    acme = add_customer(shop)
    grant(shop, 10 * UNIT)
    shop.run(acme)
    shop.pass_time(minutes=30)
    problem = shop.operator.refusal("POST", "finance/tenants/acme/credits", {"amount_micros": -10 * UNIT})
    assert "Only $9.500000" in problem["detail"]
    grant(shop, -9 * UNIT)
    assert parts(acme) == (0.5, 0, 0.5)


@pytest.mark.parametrize("mode", ["prepaid", "postpaid"])
def test_it_warns_then_stops_and_overspends_by_no_more_than_the_bound(shop, mode):
    acme = add_customer(shop, mode=mode, credit_limit_micros=30 * UNIT)
    if mode == "prepaid":
        pay(shop, 30 * UNIT)
    instance = shop.run(acme)
    assert acme.get("balance")["runs_out_at"] == "2031-03-02T06:00:00Z"
    for moment in (timedelta(hours=7), timedelta(hours=8), timedelta(hours=29.5), timedelta(hours=30, seconds=10)):
        assert acme.state(instance) == "running"
        shop.travel_to(MARCH + moment)
    assert [each["kind"] for each in acme.list("notices")] == ["no_funds", "low_funds", "low_funds"]
    shop.pass_time(seconds=55)  # the workload ignores its SIGTERM
    shop.settle()
    assert (acme.state(instance), shop.nodes[0].desired.erase) == ("stopped", [])
    assert acme.get("balance")["spendable_micros"] == -(UNIT * (10 + 30) // 3600)


@pytest.mark.parametrize("locks", [True, False])
def test_launches_at_once_cannot_outspend_the_funds(committing_cloud, monkeypatch, locks):
    """Without the lock, and with each launch held until all have read the funds, the race is real."""
    cloud = committing_cloud
    open_shop(cloud, price_micros=60 * UNIT)
    acme = add_customer(cloud, mode="prepaid")
    pay(cloud, 3 * UNIT)
    if not locks:
        barrier, record = Barrier(6, timeout=30), lifecycle.states.record
        monkeypatch.setattr(lifecycle, "lock_customer", lambda tenant: None)
        monkeypatch.setattr(lifecycle.states, "record", lambda rows: (barrier.wait(), record(rows)))
    replies = at_once(*[lambda: acme.request("POST", "workloads", {"offer": "h100"}).status_code] * 6)
    assert sorted(replies) == ([201] * 3 + [402] * 3 if locks else [201] * 6)


def test_a_long_queue_needs_funds_only_for_what_its_limit_lets_run(shop):
    acme = add_customer(shop, mode="prepaid")
    pay(shop, 140_000)  # a minute of the limit of 8 GPUs
    assert [acme.state(acme.submit(gpus=8)) for _ in range(3)] == ["queued"] * 3


def test_launches_that_fail_again_and_again_cost_nothing(shop):
    acme = add_customer(shop)
    for _ in range(3):
        job = acme.submit()
        shop.schedule()
        shop.pass_time(minutes=5)
        shop.nodes[0].exit(job, None, detail="No such image")
        assert acme.state(job) == "failed"
    shop.travel_to(APRIL)
    shop.close_month("2031-03")
    assert (acme.get("balance")["balance_micros"], acme.list("ledger"), acme.list("invoices")) == (0, [], [])


def test_the_forecast_takes_the_burn_or_the_last_weeks_mean(shop):
    acme = add_customer(shop)
    use(shop, acme, 24, gpus=2)
    shop.travel_to(MARCH + timedelta(days=2))
    assert acme.get("forecast") == {"month": "2031-03", "spent_micros": 48 * UNIT, "forecast_micros": 31 * 24 * UNIT}
    shop.run(acme, gpus=4)
    assert acme.get("forecast")["forecast_micros"] == (48 + 4 * 29 * 24) * UNIT
