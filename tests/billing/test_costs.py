from datetime import timedelta

import pytest

from billing import months
from tests.rigs.cloud import PRICE

HOUR_MS = 3_600_000
GROUPINGS = ["member", "cost_centre", "gpu_type", "offer", "api_key", "workload"]


@pytest.fixture(autouse=True)
def _two_hours_before_a_months_end(clock):
    clock.now = months.end(months.of(clock.now)) - timedelta(hours=2)


@pytest.fixture
def period(clock):
    return f"starts_on={clock.now.date()}&ends_on={clock.now.date() + months.DAY}"


@pytest.fixture
def member(cloud, acme, period):
    """Has run 2 GPUs for the cost centre `vision` for 3.5 hours, beside the admin's 1. Half an hour is not posted."""
    acme.post("cost-centres", code="vision", name="Computer vision")
    member = cloud.add_member("acme", "member")
    cloud.run(acme, name="notebook")
    cloud.run(member, name="training", gpus=2, cost_centre="vision")
    cloud.run(cloud.add_tenant("other"))
    cloud.pass_time(hours=3)
    cloud.clock.advance(minutes=30)
    return member


def totals(costs):
    return [(group["name"], group["total_micros"] / PRICE) for group in costs["groups"]]


def test_use_falls_on_its_own_day_whether_it_is_posted_or_not(acme, member, period):
    found = acme.get(f"costs?{period}")
    assert [(each["key"], each["step_micros"], each["gpu_ms"]) for each in found["groups"]] == [
        (member.user.email, [4 * PRICE, 3 * PRICE], 7 * HOUR_MS),
        (acme.user.email, [2 * PRICE, 1.5 * PRICE], 3.5 * HOUR_MS),
    ]
    assert (found["step_micros"], found["others"]) == ([6 * PRICE, 4.5 * PRICE], None)


def test_every_grouping_ties_out_with_the_balance_and_the_invoice(cloud, acme, member, period):
    cloud.clock.advance(milliseconds=1237)
    spent = 1_000_000_000 - acme.get("balance")["balance_micros"]
    cloud.close_month(months.before(months.of(cloud.clock.now)))
    [invoice] = acme.list("invoices")
    invoiced = sum(line["use"]["exact_micros"] for line in invoice["lines"] if line["use"])
    for grouping in GROUPINGS:
        found = acme.get(f"costs?{period}&step=month&group_by={grouping}")
        assert found["total_micros"] == sum(each["total_micros"] for each in found["groups"]) == spent
        assert found["step_micros"] == [invoiced, acme.get("forecast")["spent_micros"]]
        assert [step[-2:] for step in found["steps"]] == ["01", "01"]


def test_by_default_it_is_this_month_so_far(cloud, acme, member):
    found = acme.get("costs")
    assert (found["steps"], found["total_micros"]) == ([str(cloud.clock.now.date())], 4.5 * PRICE)


def test_each_groups_key_is_a_filter(acme, member, period):
    for grouping in GROUPINGS:
        dearest = acme.get(f"costs?{period}&group_by={grouping}")["groups"][0]
        assert acme.get(f"costs?{period}&{grouping}={dearest['key']}")["step_micros"] == dearest["step_micros"]
    assert acme.get(f"costs?{period}&cost_centre=vision&member={acme.user.email}")["groups"] == []


def test_groups_have_the_names_that_the_reader_may_see(acme, member, period):
    assert totals(acme.get(f"costs?{period}&group_by=workload")) == [("training", 7), ("notebook", 3.5)]
    assert totals(acme.get(f"costs?{period}&group_by=cost_centre")) == [("Computer vision", 7), ("No cost centre", 3.5)]
    own, admins = member.get(f"costs?{period}&group_by=api_key")["groups"]
    assert (own["name"], admins["name"]) == ("test", admins["key"])


def test_the_cheaper_groups_are_summed_as_others(cloud, node, acme, period):
    for gpus in (1, 2, 3):
        ended = cloud.run(acme, name=f"on-{gpus}", gpus=gpus)
        cloud.clock.advance(minutes=6)
        node.exit(ended)
    cloud.run(acme, name="not-yet-posted", gpus=8)
    cloud.clock.advance(minutes=6)
    found = acme.get(f"costs?{period}&group_by=workload&groups=2")
    assert totals(found) == [("not-yet-posted", 0.8), ("on-3", 0.3)]
    assert (found["others"]["total_micros"], found["total_micros"]) == (PRICE * 3 // 10, PRICE * 14 // 10)


def test_a_commitments_fee_is_a_group_of_its_own_with_no_gpu_time(cloud, acme, period):
    terms = {"gpu_type": "h100", "gpus": 2, "price_micros_per_hour": PRICE // 2}
    ends_at = (cloud.clock.now + timedelta(days=30)).isoformat()
    cloud.operator.post("operator/tenants/acme/commitments", **terms, ends_at=ends_at)
    cloud.run(acme)
    cloud.pass_time(minutes=90)
    found = acme.get(f"costs?{period}&group_by=offer")
    assert (totals(found), found["gpu_ms"]) == ([("Commitments", 1.5), ("h100", 0)], 1.5 * HOUR_MS)


@pytest.mark.parametrize(
    ("query", "field"),
    [
        ("starts_on=2025-01-01&ends_on=2026-01-02", "starts_on"),
        ("starts_on=2020-01-01&ends_on=2023-02-01&step=month", "starts_on"),
        ("starts_on=2025-01-02&ends_on=2025-01-01", "starts_on"),
        ("ends_on=9999-12-31", "ends_on"),
        ("groups=51", "groups"),
        ("group_by=labels", "group_by"),
        ("cost_centre=a%00b", "cost_centre"),
    ],
)
def test_what_is_out_of_bounds_is_refused(acme, query, field):
    assert [each["field"] for each in acme.refusal("GET", f"costs?{query}")["errors"]] == [field]
