"""What keeps renting from costing more than it should."""

import pytest


@pytest.mark.parametrize(
    "cap", [{"max_nodes": 1}, {"max_micros_per_hour": 1_000_000}, {"max_micros_per_month": 2_000_000}]
)
def test_a_cap_blocks_new_rentals_and_alerts_but_stops_nothing(renting, aws, acme, cap):
    first = acme.submit(offer="l4")
    renting.boot()
    renting.scale(**cap)
    renting.work(hours=1)
    second = acme.submit(offer="l4")
    renting.work(2, minutes=30)
    assert (acme.state(first), acme.state(second), len(aws.machines)) == ("running", "queued", 1)
    assert "cap on renting" in acme.workload(second)["reason"]
    assert "keeps 1 workload" in renting.alerts["cap"]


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
    for _ in range(6):
        job = acme.submit(offer="l4")
        renting.work()
        reason = acme.workload(job)["reason"]
        acme.delete(f"workloads/{job}")
        renting.work(2, minutes=1)
    assert (len(aws.machines), "went unused" in reason) == (3, True)
    other = cloud.add_tenant("other")
    job = other.submit(offer="l4")
    renting.work()
    assert other.state(job) == "provisioning"


def test_another_tenants_idle_guarantee_does_not_take_a_rented_node(cloud, renting, aws, acme):
    cloud.add_tenant("owner", guarantee_gpus=8)
    job = acme.submit(offer="l4")
    renting.boot()
    assert (acme.state(job), len(aws.machines)) == ("running", 1)


def test_what_no_listing_could_hold_is_refused_at_once(renting, acme):
    assert acme.refusal("POST", "workloads", {"offer": "l4", "gpus": 8})["code"] == "no_such_node"
    [offer] = acme.list("offers")
    assert (offer["available"], offer["rentable"], offer["most_per_node"]) == (0, True, 4)
