"""A rental's life, and the ways in which a cloud can spoil it."""

import pytest
from django.core import mail

from gpuaas.common.tasks import send_mail
from provisioning.clouds.models import Install
from tests.rigs.renting import L4_PRICE


def test_a_launch_on_an_empty_fleet_rents_the_cheapest_node_and_gives_it_back(renting, aws, acme):
    assert "A node can be rented" in acme.post("quotes", offer="l4")["reason"]
    job = acme.submit(offer="l4")
    renting.work()
    waiting = acme.workload(job)
    assert (waiting["state"], waiting["reason"][:45]) == (
        "provisioning",
        "Renting a node: g6.xlarge, on-demand, in us-e",
    )
    assert waiting["expected_start"]
    renting.work(minutes=3)
    machine = renting.boot()
    renting.work(hours=1)
    renting.nodes[machine.id].exit(job)
    renting.work()
    renting.work(minutes=9)
    assert renting.states == ["serving"]
    renting.work(2, minutes=1)
    assert (renting.states, aws.live, len(aws.machines)) == (["ended"], [], 1)
    assert (acme.workload(job)["cost_micros"], renting.operator.list("operator/nodes")) == (L4_PRICE, [])
    report, [rental] = renting.operator.get("operator/cloud-report"), renting.operator.list("operator/rentals")
    assert (report["revenue_micros"], report["cost_micros"]) == (L4_PRICE, rental["cost_micros"])
    assert 804_800 * 73 // 60 <= rental["cost_micros"] <= 804_800 * 75 // 60


def test_owned_nodes_come_first_and_only_what_the_limit_lets_run_is_rented(cloud, renting, aws):
    owned, acme = cloud.add_node(gpus=1, model="NVIDIA L4"), cloud.add_tenant("acme", limit_gpus=2)
    jobs = [acme.submit(offer="l4") for _ in range(4)]
    renting.work(2)
    assert [acme.state(each) for each in jobs] == ["running", "provisioning", "queued", "queued"]
    assert (owned.assignment(jobs[0]).want, len(aws.live)) == ("run", 1)


def test_a_sold_out_zone_moves_on_and_each_attempt_is_shown_and_the_cap_holds(renting, aws, acme):
    renting.scale(max_node_micros_per_hour=1_000_000)
    aws.fail("RunInstances", "InsufficientInstanceCapacity", machine_type="g6.xlarge")
    job = acme.submit(offer="l4")
    renting.work(4)
    attempts = [each for each in acme.reasons(job) if "Renting" in each]
    assert (len(attempts), sum("could not be had" in each for each in attempts), aws.machines) == (3, 2, [])
    assert "asked again" in acme.workload(job)["reason"]
    renting.scale(max_node_micros_per_hour=None)
    assert renting.boot().machine_type == "g6.12xlarge"


@pytest.mark.parametrize(("code", "kind"), [("VcpuLimitExceeded", "quota"), ("UnauthorizedOperation", "setup")])
def test_a_quota_or_set_up_error_alerts_the_operator_once_and_not_the_tenant(renting, aws, acme, settings, code, kind):
    settings.MAIL_ENABLED = True
    aws.fail("RunInstances", code)
    job = acme.submit(offer="l4")
    renting.work(5, seconds=5)
    send_mail()
    assert code in renting.alerts[kind]
    assert [each.to for each in mail.outbox] == [["operator@example.com"]]
    assert len(aws.called("RunInstances")) <= 2
    assert code not in " ".join([*acme.reasons(job), acme.workload(job)["reason"]])
    aws.recover()
    renting.operator.post("operator/clouds/aws/check")
    renting.boot()
    assert acme.state(job) == "running"


def test_a_cancel_while_renting_ends_the_workload_at_once_and_the_late_node_goes(renting, aws, acme):
    job = acme.submit(offer="l4")
    renting.work()
    assert acme.delete(f"workloads/{job}")["state"] == "terminated"
    renting.join(aws.live[0])
    renting.work(4, minutes=4)
    assert (renting.states, aws.live, acme.workload(job)["cost_micros"]) == (["ended"], [], 0)


def test_a_node_is_terminating_until_the_cloud_confirms(renting, aws, acme):
    job = acme.submit(offer="l4")
    machine = renting.boot()
    [rental] = renting.operator.list("operator/rentals")
    assert renting.operator.refusal("POST", f"operator/rentals/{rental['id']}/release")["code"] == "node_in_use"
    aws.fail("TerminateInstances", "UnauthorizedOperation")
    renting.operator.post(f"operator/rentals/{rental['id']}/release", force=True)
    renting.work(3, minutes=10)
    assert (renting.states, acme.state(job), machine.id in renting.alerts["terminate"]) == (
        ["terminating"],
        "failed",
        True,
    )
    assert renting.operator.refusal("DELETE", "operator/clouds/aws")["code"] == "in_use"
    aws.recover()
    aws.ec2.slow_termination = True
    renting.work(minutes=10)
    assert renting.states == ["terminating"]
    aws.catch_up()
    renting.work(minutes=1)
    assert renting.states == ["ended"]


def test_a_young_machine_that_is_not_listed_is_not_taken_for_gone(renting, aws, acme):
    aws.ec2.stale_listings = True
    job = acme.submit(offer="l4")
    renting.work(6, minutes=1)
    assert (renting.states, len(aws.machines)) == (["booting"], 1)
    renting.join(aws.machines[0])
    renting.work(3, minutes=10)
    assert (acme.state(job), len(aws.machines)) == ("running", 1)


def test_orphans_are_ended_and_nothing_else_is_touched(renting, aws):
    ours = {"gpuaas:install": Install.objects.get().pk, "gpuaas:rental": "rent_unknown"}
    orphan = aws.add_machine(ours)
    others = [aws.add_machine({**ours, "gpuaas:install": "another"}), aws.add_machine({"Name": "database"})]
    renting.work(minutes=1)
    assert (aws.live, orphan.id in renting.alerts["orphan"]) == (others, True)


def test_a_node_that_never_joins_is_replaced_and_three_in_a_row_disable_the_account(renting, aws, acme):
    acme.submit(offer="l4")
    renting.work()
    renting.work(minutes=20)
    renting.work(seconds=20)
    assert (renting.states, renting.join(aws.machines[0])) == (["ended", "booting"], None)
    renting.work(6, minutes=20)
    assert (len(aws.machines), aws.live, renting.operator.get("operator/clouds/aws")["enabled"]) == (3, [], False)


def test_a_node_that_is_not_what_was_listed_is_not_rented_again_and_again(renting, aws, acme):
    job = acme.submit(offer="l4")
    renting.scale(max_node_micros_per_hour=1_000_000)
    renting.work()
    renting.join(aws.live[0], model="NVIDIA L4 Other")
    renting.work(4, minutes=4)
    assert (len(aws.machines), aws.live, acme.state(job)) == (1, [], "queued")
    assert "l4-other" in renting.alerts["join"]


def test_a_stopped_instance_keeps_its_node_for_as_long_as_the_operator_allows(renting, aws, acme):
    renting.scale(keep_files_s=None)
    instance = acme.launch(offer="l4")
    renting.boot()
    renting.work(minutes=5)
    acme.post(f"workloads/{instance}/stop")
    renting.work(3, hours=1)
    assert (renting.states, "stopped workloads' files" in renting.alerts["kept"]) == (["serving"], True)
    renting.scale(keep_files_s=4 * 3600)
    renting.work()
    assert "will be lost at" in acme.workload(instance)["reason"]
    renting.work(2, hours=2)
    assert (aws.live, acme.workload(instance)["reason"].endswith("with the files on it.")) == ([], True)
    acme.post(f"workloads/{instance}/start")
    renting.boot()
    assert acme.state(instance) == "running"


def test_a_listings_price_can_be_overridden_and_survives_a_new_reading(renting, aws, acme):
    large = next(
        each
        for each in renting.operator.list("operator/listings?gpu_type=l4")
        if each["gpus"] == 4 and each["market"] == "on-demand"
    )
    renting.operator.patch(f"operator/listings/{large['id']}", override_micros_per_hour=1)
    renting.operator.post("operator/clouds/aws/check")
    renting.read_prices()
    acme.submit(offer="l4")
    machine = renting.boot()
    assert (machine.machine_type, machine.zone) == (large["machine_type"], large["zone"])
    assert "secret" not in str([renting.operator.get("operator/clouds/aws"), renting.operator.list("operator/audit")])


def test_a_machine_that_the_cloud_ends_while_it_boots_is_replaced_at_once(renting, aws, acme):
    job = acme.submit(offer="l4")
    renting.step()
    aws.end(aws.live[0], "Server.InsufficientInstanceCapacity")
    renting.work(2, minutes=1)
    first, second = aws.machines
    assert (renting.states, second.zone != first.zone, renting.alerts) == (["ended", "booting"], True, {})
    assert "could not be had" in acme.workload(job)["reason"]


def test_a_silent_node_is_given_back_unless_it_holds_someones_files(renting, aws, acme):
    renting.scale(shutdown_after_s=1800)
    job = acme.submit(offer="l4")
    plain = renting.boot()
    acme.launch(offer="l4")
    with_files = renting.boot()
    for node in renting.nodes.values():
        node.silent = True
    renting.work(minutes=29)
    assert aws.live == [plain, with_files]
    renting.work(2, minutes=2)
    assert (aws.live, acme.state(job)) == ([with_files], "failed")
    assert "is lost" in renting.alerts["kept"]


@pytest.mark.parametrize("twist", ["none", "its node is lost", "it is started on a closed node"])
def test_by_default_stopped_files_hold_a_node_for_an_hour_as_was_said_before(renting, aws, acme, twist):
    assert "lost after 1 h" in acme.post("quotes", offer="l4")["reason"]
    instance = acme.launch(offer="l4")
    node = renting.nodes[(machine := renting.boot()).id]
    assert "may be lost after 1 h" in str(acme.get(f"workloads/{instance}/aftermath")["stop"])
    node.silent = twist == "its node is lost"
    renting.step(minutes=5)
    acme.post(f"workloads/{instance}/stop")
    renting.work(minutes=5)
    if twist == "it is started on a closed node":
        renting.operator.post(f"operator/nodes/{node.id}/cordon")
        acme.post(f"workloads/{instance}/start")
    renting.step(minutes=50)
    assert aws.live == [machine]
    renting.step(minutes=15)
    warning, loss = (sum(words in each for each in acme.reasons(instance)) for words in ("will be lost", "is gone"))
    assert (machine.state, warning > 0, loss) == ("terminated", True, 1)


def test_a_job_on_two_nodes_waits_for_both_in_one_zone(renting, aws, acme):
    job = acme.submit(offer="l4", nodes=2)
    renting.step()
    first, second = aws.live
    renting.join(first)
    renting.work(minutes=1)
    assert (acme.state(job), first.zone) == ("provisioning", second.zone)
    renting.boot()
    assert (acme.state(job), aws.machines) == ("running", [first, second])
