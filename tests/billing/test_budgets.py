from datetime import timedelta

import pytest
from django.core import mail

from gpuaas.common.tasks import send_mail
from tests.rigs.books import APRIL, MARCH, UNIT, add_customer, use


@pytest.fixture
def acme(shop):
    api = add_customer(shop)
    api.post("cost-centres", code="vision", name="Vision")
    return api


def spent(api):
    return [each["spent_micros"] / UNIT for each in api.list("budgets")]


def test_each_budget_counts_its_own_use_to_the_millisecond(shop, acme):
    member = shop.add_member("acme", "member")
    for fields in (
        {},
        {"member": member.user.email},
        {"cost_centre": "vision"},
        {"starts_on": "2031-03-02", "ends_on": "2031-03-02"},
    ):
        acme.post("budgets", name="Budget", amount_micros=10**4 * UNIT, **fields)
    use(shop, acme, 23, cost_centre="vision")
    shop.run(member, gpus=2)
    shop.clock.advance(hours=1.5)
    assert spent(acme) == [26, 3, 23, 1]
    shop.travel_to(MARCH + timedelta(days=3))
    assert spent(acme) == [121, 98, 23, 48]
    shop.travel_to(APRIL + timedelta(minutes=30))
    assert spent(acme) == [1, 1, 0, 48]


def test_each_mark_is_told_once_a_period_on_the_page_and_by_email(shop, acme, settings):
    settings.MAIL_ENABLED = True
    member, _ = shop.add_member("acme", "member"), shop.add_member("acme", "viewer")
    acme.post("budgets", name="Mine", member=member.user.email, amount_micros=10 * UNIT, alert_percents=[50, 100])
    member.patch("email-topics", topics=[])
    instance = shop.run(member)
    for _ in range(4):
        shop.pass_time(hours=3)
    assert [each["text"][:34] for each in acme.list("notices")] == [
        "The budget 'Mine' has passed 100%:",
        "The budget 'Mine' has passed 50%: ",
    ]
    send_mail()
    assert sorted(each.to[0] for each in mail.outbox) == [acme.user.email] * 2 + [member.user.email] * 2
    shop.travel_to(APRIL + timedelta(hours=5))
    assert (len(acme.list("notices")), acme.state(instance)) == (3, "running")


def test_a_hard_stop_stops_and_refuses_only_what_it_covers_until_it_is_raised(shop, acme):
    budget = acme.post("budgets", name="Vision", cost_centre="vision", amount_micros=2 * UNIT, hard_stop=True)
    covered, other = shop.run(acme, labels={"cost-centre": "vision"}), shop.run(acme)
    shop.pass_time(minutes=119)
    assert acme.refusal("POST", "workloads", {"cost_centre": "vision"})["code"] == "over_budget"
    shop.pass_time(minutes=1)
    shop.settle()
    assert (acme.state(covered), acme.state(other)) == ("stopped", "running")
    assert "The budget 'Vision' is spent" in acme.workload(covered)["reason"]
    assert acme.refusal("POST", f"workloads/{covered}/start")["code"] == "over_budget"
    acme.patch(f"budgets/{budget['id']}", amount_micros=3 * UNIT)
    assert acme.post(f"workloads/{covered}/start")["state"] == "queued"


def test_a_cost_centre_can_be_required_and_must_exist(shop, acme):
    assert "There are: vision" in acme.refusal("POST", "workloads", {"cost_centre": "vison"})["detail"]
    acme.patch("cost-centre-rule", required=True)
    assert "requires one" in acme.refusal("POST", "quotes", {})["detail"]
    [centre] = acme.list("cost-centres")
    assert acme.refusal("DELETE", f"cost-centres/{centre['id']}")["code"] == "in_use"
    use(shop, acme, 1, cost_centre="vision")
    assert [each["cost_centre"] for each in acme.list("usage")] == ["vision"]


def test_a_start_needs_a_required_cost_centre_too(shop, acme):
    instance = shop.run(acme)
    acme.post(f"workloads/{instance}/stop")
    shop.settle()
    acme.post("cost-centres", code="audio", name="Audio")
    acme.patch("cost-centre-rule", required=True)
    assert "requires one" in acme.refusal("POST", f"workloads/{instance}/start", {})["detail"]
    assert acme.post(f"workloads/{instance}/start", cost_centre="audio")["labels"] == {"cost-centre": "audio"}


@pytest.mark.parametrize(
    ("fields", "culprit"),
    [
        ({"starts_on": "2031-03-01"}, "ends_on"),
        ({"starts_on": "2031-03-02", "ends_on": "2031-03-01"}, "ends_on"),
        ({"member": "nobody@example.com"}, "member"),
        ({"cost_centre": "audio"}, "cost_centre"),
    ],
)
def test_a_budget_that_could_count_nothing_is_refused(acme, fields, culprit):
    problem = acme.refusal("POST", "budgets", {"name": "Budget", "amount_micros": UNIT, **fields})
    assert [each["field"] for each in problem["errors"]] == [culprit]
