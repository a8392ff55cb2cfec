"""The worker gets SIGKILL at each call to the cloud: before the call has its effect, and before it hears the answer."""

import pytest
from django.db import connections

from provisioning.clouds.models import Install
from tests.clouds.lives import live_a_rental
from tests.rigs.renting import run_here
from tests.rigs.renting_worker import Worker

MOMENTS = ("before", "after")


@pytest.fixture
def cloud(committing_cloud):
    return committing_cloud


@pytest.fixture
def worker(cloud, aws, postgres):
    yield (worker := Worker(postgres.url(connections["default"].settings_dict["NAME"])))
    worker.close()


@pytest.fixture
def doom(renting, aws, worker):
    """Has the worker killed at the call with this number, or the first with this action. Its successor lives."""

    def doom(call, moment):
        def kill(_, proceed):
            if moment == "after":
                proceed()
            renting.run = run_here
            worker.kill()

        renting.run = worker.run
        (aws.intercept if isinstance(call, str) else aws.intercept_call)(call, kill)

    return doom


def calls_of(aws, story):
    """Their actions. None may be made inside a transaction."""
    database, first, in_transaction = connections["default"], len(aws.calls), []
    aws.intercept("*", lambda _, proceed: in_transaction.append(database.in_atomic_block) or proceed(), times=1000)
    story()
    aws.recover()
    assert set(in_transaction) == {False}
    return [call.action for call in aws.calls[first:]]


def test_a_death_at_any_call_of_a_rental_neither_leaks_a_machine_nor_rents_two(renting, aws, acme, worker, doom):
    actions = calls_of(aws, lambda: live_a_rental(renting, acme))
    assert {"GetParameter", "RunInstances", "DescribeInstances", "TerminateInstances"} <= set(actions)
    for number, action in enumerate(actions):
        for moment in MOMENTS:
            first = len(aws.calls)
            doom(number, moment)
            live_a_rental(renting, acme)
            assert aws.calls[first + number].action == action
    assert worker.deaths == 2 * len(actions)


def test_a_machine_whose_id_was_never_saved_is_found_by_its_tag_or_its_token(renting, aws, acme, worker, doom):
    renting.scale(mode="predictive", eagerness=0)
    doom("RunInstances", "after")
    job = acme.submit(offer="l4")
    renting.work(seconds=61)
    [rental] = renting.operator.list("operator/rentals")
    assert (rental["state"], rental["machine_id"]) == ("booting", aws.machines[0].id)
    assert len(aws.called("RunInstances")) == 1
    acme.delete(f"workloads/{job}")
    renting.work(2, minutes=1)

    aws.ec2.stale_listings = True
    doom("RunInstances", "after")
    acme.submit(offer="l4")
    renting.work(2, seconds=100)
    newest = renting.operator.list("operator/rentals")[0]
    assert (newest["state"], newest["machine_id"]) == ("booting", aws.machines[1].id)
    assert (worker.deaths, len(aws.called("RunInstances")), len(aws.machines)) == (2, 3, 2)


def test_such_a_machine_is_ended_if_its_workload_was_cancelled_meanwhile(renting, aws, acme, worker, doom):
    renting.scale(mode="predictive", eagerness=0)
    aws.ec2.stale_listings = True
    doom("RunInstances", "after")
    job = acme.submit(offer="l4")
    renting.work()
    acme.delete(f"workloads/{job}")
    renting.work(3, minutes=1)
    assert (renting.states, renting.join(aws.live[0])) == (["terminating"], None)
    aws.catch_up()
    renting.work(3, minutes=1)
    assert (worker.deaths, renting.states, aws.live, len(aws.machines)) == (1, ["ended"], [], 1)


def test_a_death_while_ending_an_orphan_or_reading_an_account_is_made_good(renting, aws, worker, doom):
    for moment in MOMENTS:
        aws.add_machine({"gpuaas:install": Install.objects.get().pk})
        doom("TerminateInstances", moment)
        renting.work(2, minutes=1)
        assert aws.live == []

    def read_again():
        renting.operator.post("operator/clouds/aws/check")
        renting.read_prices()

    listings, actions = renting.operator.list("operator/listings"), calls_of(aws, read_again)
    for number in range(len(actions)):
        for moment in MOMENTS:
            doom(number, moment)
            read_again()
    renting.cloud.pass_time(minutes=5)
    renting.read_prices()
    account = renting.operator.get("operator/clouds/aws")
    assert (worker.deaths, aws.live) == (2 + 2 * len(actions), [])
    assert (account["listed_at"] > account["checked_at"], renting.operator.list("operator/listings")) == (
        True,
        listings,
    )
