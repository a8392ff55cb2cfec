"""Errors of GPUs, as their nodes report them."""

import pytest

from gpuaas.common.models import OutgoingMail
from gpuaas.protocol.node import GpuError
from tests.rigs.cloud import PRICE
from tests.rigs.sharing import add_fraction_offer, add_sharing_node, add_slice_offer


@pytest.fixture(autouse=True)
def _with_mail(settings):
    settings.MAIL_ENABLED = True


def card_of(node, workload_id):
    return node.assignment(workload_id).gpu_uuids[0]


def fail(node, uuid, xid=48, *, kind="xid", age_ms=0):
    node.report(GpuError(uuid=uuid, kind=kind, xid=xid if kind == "xid" else None), age_ms=age_ms)


def read(cloud, node):
    return cloud.operator.get(f"operator/nodes/{node.id}")


def cordoned(cloud, node):
    return [each["uuid"] for each in read(cloud, node)["devices"] if each["cordoned"]]


def mails(to="operator@example.com"):
    return [each for each in OutgoingMail.objects.filter(recipient=to).order_by("pk") if "GPU" in each.subject]


def job(cloud, api, **spec):
    return cloud.run(api, kind="job", command=["train"], **spec)


@pytest.mark.parametrize("kind", ["xid", "ecc", "row_remap", "lost"])
def test_a_fatal_error_cordons_the_gpu_queues_its_work_again_and_alerts_the_operator(cloud, node, acme, kind):
    victim, bystander = job(cloud, acme, retry={"times": 1}), job(cloud, acme)
    bad = card_of(node, victim)
    cloud.pass_time(seconds=36)
    fail(node, bad, kind=kind), fail(node, bad, kind=kind)
    cloud.pass_time(seconds=20)
    node.exit(victim, 1)
    found = acme.workload(victim)
    assert (found["state"], found["retries"], found["cost_micros"]) == ("queued", 0, PRICE // 100)
    assert found["reason"].startswith(f"GPU {bad[-1]} of node-1 reported")

    cloud.settle()
    assert (acme.state(victim), acme.state(bystander), cordoned(cloud, node)) == ("running", "running", [bad])
    assert card_of(node, victim) != bad
    [mail], [warning] = mails(), read(cloud, node)["warnings"]
    assert mail.body.startswith(warning)
    assert [each.subject for each in mails(acme.user.email)] == [f"{found['name']} was queued again after a GPU fault"]


def test_a_gpu_off_the_bus_cordons_its_node_and_a_repeat_does_not_undo_the_operators_work(cloud, node, acme):
    bad = node.inventory.gpus[3].uuid
    fail(node, bad, 48), fail(node, bad, 79)
    assert (read(cloud, node)["state"], len(mails())) == ("cordoned", 2)
    cloud.pass_time(minutes=10)
    cloud.operator.post(f"operator/nodes/{node.id}/uncordon")
    fail(node, bad, 79, age_ms=600_000)
    assert (read(cloud, node)["state"], cordoned(cloud, node)) == ("ready", [bad])
    cloud.operator.patch(f"operator/nodes/{node.id}/devices/{bad}", cordoned=False)
    instance = cloud.run(acme, gpus=8)
    fail(node, bad, 79, age_ms=600_000)
    assert (acme.state(instance), cordoned(cloud, node), len(mails())) == ("running", [], 2)
    assert read(cloud, node)["warnings"] == []

    cloud.pass_time(seconds=1)
    fail(node, bad, 48)
    assert (acme.state(instance), cordoned(cloud, node), len(mails())) == ("stopping", [bad], 3)


@pytest.mark.parametrize("retry", [None, {"times": 2, "delay_s": 600}])
def test_a_whole_gang_goes_again_though_a_peers_failure_was_heard_first(cloud, node, acme, retry):
    other = cloud.add_node()
    gang = job(cloud, acme, nodes=2, retry=retry)
    cloud.pass_time(seconds=10)
    other.exit(gang, 1)
    fail(node, card_of(node, gang), age_ms=2000)
    cloud.settle()
    assert [acme.workload(gang)[name] for name in ("state", "retries")] == ["running", 0]


def test_a_stop_that_was_asked_for_wins(cloud, node, acme):
    instance = cloud.run(acme)
    acme.post(f"workloads/{instance}/stop")
    fail(node, card_of(node, instance))
    cloud.settle()
    assert (acme.state(instance), len(cordoned(cloud, node))) == ("stopped", 1)


def test_a_stop_of_a_failing_gang_wins_over_a_fault_that_would_excuse_it(cloud, node, acme):
    other = cloud.add_node()
    gang = job(cloud, acme, nodes=2)
    cloud.pass_time(seconds=10)
    other.exit(gang, 1)
    acme.post(f"workloads/{gang}/stop")
    fail(node, card_of(node, gang), age_ms=2000)
    cloud.settle()
    assert acme.state(gang) == "stopped"


def test_every_tenant_of_a_mig_card_goes_again_and_none_hears_of_anothers_bug(cloud):
    node, offer = add_sharing_node(cloud, mig=2), add_slice_offer(cloud, "3g.40gb")
    jobs = {api: job(cloud, api, offer=offer) for api in (cloud.add_tenant("acme"), cloud.add_tenant("other"))}
    [card] = {card_of(node, each) for each in jobs.values()}
    fail(node, card, 31)
    assert not any("Xid" in reason for api, each in jobs.items() for reason in api.reasons(each))
    fail(node, card, 95)
    cloud.settle()
    assert [(api.state(each), card_of(node, each) == card) for api, each in jobs.items()] == [("running", False)] * 2


def test_a_tenants_own_bug_cordons_nothing_and_is_noted_once(cloud):
    node, acme = add_sharing_node(cloud), cloud.add_tenant("acme")
    jobs = [job(cloud, acme), job(cloud, acme, offer=add_fraction_offer(cloud, 20_000))]
    for each in jobs:
        for xid in (13, 31, 45, 13, 31):
            fail(node, card_of(node, each), xid)
        assert [reason[17:23] for reason in acme.reasons(each) if "Xid" in reason] == ["Xid 13", "Xid 31"]
        node.exit(each, 1)
        assert acme.state(each) == "failed"
    assert (cordoned(cloud, node), mails()) == ([], [])
    assert read(cloud, node)["devices"][0]["last_error"] == "It reported Xid 31 (memory page fault)."


def test_the_operator_chooses_the_fatal_xids_and_a_node_speaks_only_for_its_own_gpus(cloud, node, settings):
    settings.FATAL_XIDS = {63}
    first, second, third = (each.uuid for each in node.inventory.gpus[:3])
    fail(node, first, 48), fail(node, second, 63), fail(cloud.add_node(), third, 63)
    assert cordoned(cloud, node) == [second]


def test_a_tenant_that_provokes_timeouts_costs_the_fleet_two_cards_at_most(cloud, node, acme):
    def provoke(api, workload_id):
        fail(node, card_of(node, workload_id), 109)
        node.exit(workload_id, 1)
        cloud.settle()
        return api.state(workload_id)

    first = job(cloud, acme)
    assert [provoke(acme, first) for _ in range(3)] == ["running", "running", "failed"]
    assert provoke(acme, job(cloud, acme)) == "failed"
    assert (len(cordoned(cloud, node)), len(mails())) == (2, 3)
    assert "under acme, whose programs may be the cause" in mails()[-1].body
    cloud.pass_time(days=2)
    assert provoke(acme, job(cloud, acme)) == "failed"

    other = cloud.add_tenant("other")
    assert provoke(other, job(cloud, other)) == "running"
    fail(node, card_of(node, job(cloud, acme)), kind="ecc")
    assert len(cordoned(cloud, node)) == 4


def test_work_that_meets_fault_after_fault_is_stopped(cloud, node, acme):
    victim, states = job(cloud, acme), []
    for _ in range(4):
        fail(node, card_of(node, victim))
        cloud.settle()
        states.append(acme.state(victim))
    assert states == ["running", "running", "running", "stopped"]
    assert "4 such faults in a day" in acme.workload(victim)["reason"]


@pytest.mark.parametrize(("late_s", "state"), [(2, "running"), (120, "failed")])
@pytest.mark.parametrize("first_to_exit", [0, 1])
def test_a_gangs_failure_is_put_down_to_a_fault_that_is_noticed_soon_after(
    cloud, node, acme, first_to_exit, late_s, state
):
    nodes = [node, cloud.add_node()]
    gang = job(cloud, acme, nodes=2)
    bad = card_of(node, gang)
    nodes[first_to_exit].exit(gang, 1)
    cloud.clock.advance(seconds=late_s)
    fail(node, bad)
    nodes[1 - first_to_exit].exit(gang, 143)
    cloud.settle()
    assert (acme.state(gang), cordoned(cloud, node)) == (state, [bad])


def test_a_timeout_that_is_noticed_after_its_job_has_gone_still_counts_against_the_tenant(cloud, node, acme):
    for _ in range(3):
        provoker = job(cloud, acme)
        card = card_of(node, provoker)
        node.exit(provoker)
        cloud.pass_time(seconds=30)
        fail(node, card, 119)
    assert len(cordoned(cloud, node)) == 2
    cloud.pass_time(minutes=1)
    fail(node, card, 119)
    assert len(cordoned(cloud, node)) == 3
