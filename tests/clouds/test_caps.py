"""What keeps renting from costing more than it should."""

from datetime import timedelta

import pytest

from provisioning.clouds import tasks


@pytest.mark.parametrize(
    ("cap", "words"),
    [
        ({"max_nodes": 1}, "1 rented node"),
        ({"max_node_micros_per_hour": 500_000}, "$0.50 an hour for one node"),
        ({"max_micros_per_hour": 1_000_000}, "$1.00 an hour"),
        ({"max_micros_per_month": 1_500_000}, "$1.50 a month"),
    ],
)
def test_a_cap_blocks_new_rentals_and_alerts_but_stops_nothing(renting, aws, acme, cap, words):
    first = acme.submit(offer="l4")
    renting.boot()
    renting.scale(**cap)
    second = acme.submit(offer="l4")
    renting.work(minutes=1)
    assert (acme.state(first), acme.state(second), len(aws.machines)) == ("running", "queued", 1)
    assert "cap on renting" in acme.workload(second)["reason"]
    assert renting.alerts == {"cap": f"The cap of {words} in the pool default has kept 1 workload waiting."}
    renting.scale(**dict.fromkeys(cap) | {"max_nodes": 2})
    renting.work()
    assert acme.state(second) == "provisioning"


def test_work_that_runs_past_the_months_cap_goes_on_and_a_dismissed_alert_rests_for_an_hour(cloud, renting, acme):
    cloud.travel_to((cloud.clock.now + timedelta(days=31)).replace(day=2))
    renting.scale(max_micros_per_month=1_000_000)
    job = acme.submit(offer="l4")
    renting.boot()
    renting.step(hours=1)
    assert renting.alerts == {}
    renting.step(hours=1)
    assert (acme.state(job), "has spent its $1.00" in renting.alerts["spend"]) == ("running", True)
    [alert] = renting.operator.list("operator/cloud-alerts")
    renting.operator.delete(f"operator/cloud-alerts/{alert['id']}")
    renting.step(minutes=59)
    assert renting.alerts == {}
    renting.step(minutes=1)
    assert list(renting.alerts) == ["spend"]


def test_renting_needs_funds_for_each_nodes_first_hour(cloud, renting, aws):
    acme = cloud.add_tenant("acme", credit_micros=800_000)
    jobs = [acme.submit(offer="l4") for _ in range(2)]
    renting.work(2)
    assert (aws.machines, "first hour" in acme.workload(jobs[0])["reason"]) == ([], True)
    cloud.operator.post("finance/tenants/acme/credits", amount_micros=100_000)
    renting.work(2)
    assert [acme.state(each) for each in jobs] == ["provisioning", "queued"]


def test_launching_and_cancelling_soon_rents_nothing_for_that_tenant(cloud, renting, aws, acme):
    renting.scale(mode="predictive", eagerness=0)
    for _ in range(5):
        job = acme.submit(offer="l4")
        renting.step()
        reason = acme.workload(job)["reason"]
        acme.delete(f"workloads/{job}")
        renting.step(minutes=1)
    assert (len(aws.machines), "went unused" in reason) == (3, True)
    other = cloud.add_tenant("other")
    job = other.submit(offer="l4")
    renting.work()
    assert other.state(job) == "provisioning"


def test_nor_does_stopping_and_starting_before_the_sweep_has_looked(renting, aws, acme):
    renting.scale(mode="predictive", eagerness=0)
    instance = acme.launch(offer="l4")
    for _ in range(5):
        renting.step(minutes=1)
        renting.cloud.clock.advance(seconds=1)
        acme.post(f"workloads/{instance}/stop")
        renting.cycle()
        acme.post(f"workloads/{instance}/start")
    renting.step(minutes=1)
    assert (3 <= len(aws.machines) <= 4, "went unused" in acme.workload(instance)["reason"]) == (True, True)


def test_a_node_that_is_put_to_use_after_all_counts_against_nobody(renting, aws, acme):
    for _ in range(3):
        mistyped = acme.submit(offer="l4")
        renting.step()
        acme.delete(f"workloads/{mistyped}")
        tasks.sweep()
        job = acme.submit(offer="l4")
        machine = renting.boot()
        renting.step(minutes=2)
        renting.nodes[machine.id].exit(job)
        renting.operator.post(f"operator/rentals/{machine.rental_id}/release", force=True)
        renting.step(seconds=10)
    job = acme.submit(offer="l4")
    renting.step()
    assert (acme.state(job), len(aws.machines)) == ("provisioning", 4)


def test_another_tenants_idle_guarantee_does_not_take_a_rented_node(cloud, renting, aws, acme):
    cloud.add_tenant("owner", guarantee_gpus=8)
    job = acme.submit(offer="l4")
    renting.boot()
    assert (acme.state(job), len(aws.machines)) == ("running", 1)


def test_what_no_listing_could_hold_is_refused_at_once(renting, acme):
    assert acme.refusal("POST", "workloads", {"offer": "l4", "gpus": 8})["code"] == "no_such_node"
    [offer] = acme.list("offers")
    assert (offer["available"], offer["rentable"], offer["most_per_node"]) == (0, True, 4)
