"""The cloud does not answer, answers late, throttles, and lists what is out of date."""

import random
from collections import Counter
from math import inf

import pytest

from provisioning.clouds import queries
from tests.clouds.lives import live_a_rental, rounds_until
from tests.rigs.aws_wire import refusal

FAULTS = {
    "lost on its way": lambda aws, action: aws.time_out(action, "before", times=2),
    "its answer lost": lambda aws, action: aws.time_out(action, "after", times=2),
    "late": lambda aws, action: aws.time_out(action, "late"),
    "throttled": lambda aws, action: aws.throttle(action, times=2),
}


@pytest.mark.parametrize("stale", [False, True])
@pytest.mark.parametrize("action", ["RunInstances", "TerminateInstances"])
def test_a_call_that_fails_is_repeated_and_has_its_effect_once(renting, aws, acme, action, stale):
    for spoil in FAULTS.values():
        aws.recover()
        aws.ec2.stale_listings = stale
        spoil(aws, action)
        live_a_rental(renting, acme)
    assert len(renting.states) == len(aws.machines) == len(FAULTS)


def test_failures_of_the_calls_that_only_read_just_delay_a_rental(renting, aws, acme):
    for action in ("DescribeSubnets", "GetParameter", "DescribeInstances"):
        aws.time_out(action, "after")
    for action in ("DescribeInstanceTypes", "DescribeImages", "DescribeInstances"):
        aws.throttle(action)
    live_a_rental(renting, acme)
    assert renting.alerts == {}


def test_throttling_backs_off_with_the_same_request(renting, aws, acme):
    aws.throttle("RunInstances", times=3)
    job = acme.submit(offer="l4")
    tries = []
    for wait_s in (0, 1, 1, 3, 1, 7):
        renting.step(seconds=wait_s)
        tries.append(len(aws.called("RunInstances")))
    assert (tries, acme.workload(job)["provisioning_step"]) == ([1, 1, 2, 2, 3, 3], "requesting")
    renting.work(seconds=1)
    first, *others = [call.params for call in aws.called("RunInstances")]
    assert (others, acme.workload(job)["provisioning_step"]) == ([first] * 3, "booting")


def test_a_launch_that_takes_effect_after_another_zone_was_tried_is_ended(renting, aws, acme):
    aws.time_out("RunInstances", "late")
    aws.fail("RunInstances", "InsufficientInstanceCapacity", times=1)
    job = acme.submit(offer="l4")
    renting.work(2, seconds=5)
    wanted = renting.boot()
    aws.catch_up()
    [_, late] = aws.live
    assert (late.zone != wanted.zone, renting.join(late)) == (True, None)
    renting.work(3, minutes=1)
    assert (aws.live, acme.state(job)) == ([wanted], "running")


def test_a_listing_that_fails_takes_no_machine_for_gone(renting, aws, acme):
    job = acme.submit(offer="l4")
    machine = renting.boot()
    aws.fail("DescribeInstances", "UnauthorizedOperation")
    renting.nodes[machine.id].silent = True
    renting.work(3, minutes=15)
    assert (renting.states, aws.machines, acme.state(job)) == (["serving"], [machine], "running")
    assert "ec2:DescribeInstances" in renting.alerts["setup"]


def test_a_cloud_that_never_answers_is_given_up_on_and_the_operator_hears(renting, aws, acme):
    aws.time_out("*", "before", times=inf)
    job = acme.submit(offer="l4")
    renting.work(3, minutes=11)
    assert (renting.states[0], acme.state(job)) == ("ended", "provisioning")
    assert "no usable answer" in renting.alerts["unanswered"]


@pytest.mark.parametrize("seed", range(2))
def test_a_storm_of_faults_and_cancels_leaves_no_machine_and_passes_no_cap(cloud, renting, aws, seed):
    dice, delayed = random.Random(seed), []
    tenants, jobs = [cloud.add_tenant(f"tenant-{number}") for number in range(3)], {}

    def misbehave(call, proceed):
        fate = dice.random() * (1 if call.action.endswith("Instances") else 4)
        if fate < 0.15:
            return refusal(call, "RequestLimitExceeded")
        if fate < 0.3:
            return delayed.append(proceed)
        answer = proceed()
        return None if fate < 0.45 else answer

    renting.scale(max_nodes=3)
    aws.intercept("*", misbehave, times=inf)
    aws.ec2.stale_listings = aws.ec2.slow_termination = True
    for _ in range(25):
        if dice.random() < 0.5:
            tenant = dice.choice(tenants)
            jobs[tenant.submit(offer="l4")] = tenant
        elif jobs and dice.random() < 0.6:
            jobs.pop(job := dice.choice(list(jobs))).delete(f"workloads/{job}")
        if dice.random() < 0.3:
            aws.catch_up()
        while delayed and dice.random() < 0.5:
            delayed.pop(0)()
        for machine in aws.live:
            if machine.id not in renting.nodes and dice.random() < 0.4:
                renting.join(machine)
        renting.step(minutes=3)
        assert len(aws.live) <= 3
    for job, tenant in jobs.items():
        tenant.delete(f"workloads/{job}")
    aws.recover()
    for late in delayed:
        late()
    for _ in rounds_until(lambda: not aws.live and not queries.active_rentals().exists()):
        aws.catch_up()
        renting.step(minutes=6)
    assert set(Counter(machine.rental_id for machine in aws.machines).values()) == {1}
    assert {each.id for each in aws.machines} == set(queries.rentals().values_list("machine_id", flat=True)) - {None}
