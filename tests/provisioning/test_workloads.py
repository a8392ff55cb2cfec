import pytest

from gpuaas.protocol import node as wire
from tests.rigs.cloud import PRICE


def states(api, workload_id):
    return [event["state"] for event in api.list(f"workloads/{workload_id}/events")]


def test_a_job_runs_to_its_end(cloud, node, acme):
    job = cloud.run(acme, kind="job", command=["train"], gpus=2, env={"TOKEN": "hunter2"})
    assignment = node.assignment(job)
    assert (assignment.command, assignment.env["TOKEN"], len(assignment.gpu_uuids)) == (["train"], "hunter2", 2)
    assert acme.get("quota")["used_gpus"] == 2

    cloud.pass_time(seconds=90)
    node.exit(job, 0)

    workload = acme.workload(job)
    assert (workload["state"], workload["exit_code"], workload["cost_micros"]) == (
        "succeeded",
        0,
        PRICE * 2 * 90 // 3600,
    )
    assert states(acme, job) == ["queued", "starting", "running", "succeeded"]
    assert workload["env_names"] == ["TOKEN"]
    assert "hunter2" not in str(workload)
    assert acme.get("quota")["used_gpus"] == 0
    assert node.desired.erase == [job]


def test_a_job_that_exits_with_an_error_fails(cloud, node, acme):
    job = cloud.run(acme, kind="job", command=["train"])
    node.exit(job, 137, detail="It ran out of memory.")
    workload = acme.workload(job)
    assert (workload["state"], workload["exit_code"]) == ("failed", 137)
    assert workload["reason"] == "It exited with code 137. It ran out of memory."


def test_a_template_fills_in_what_the_spec_leaves_out(cloud, node, acme):
    fields = {"name": "Train", "kind": "job", "image": "ours:1", "command": ["train"], "env": {"A": "1", "B": "1"}}
    cloud.operator.post("operator/templates", id="train", **fields)
    assignment = node.assignment(cloud.run(acme, template="train", env={"B": "2"}))
    assert (assignment.image, assignment.command) == ("ours:1", ["train"])
    assert (assignment.env["A"], assignment.env["B"]) == ("1", "2")


def test_an_instance_keeps_its_files_until_it_is_terminated(cloud, node, acme):
    instance = cloud.run(acme)
    acme.post(f"workloads/{instance}/stop")
    cloud.settle()
    assert (acme.state(instance), node.desired.erase) == ("stopped", [])

    assert acme.delete(f"workloads/{instance}")["state"] == "terminated"
    assert node.desired.erase == [instance]
    node.converge()
    assert node.desired.erase == []


def test_a_stopped_instance_waits_for_the_node_with_its_files(cloud, node, acme):
    instance = cloud.run(acme)
    acme.post(f"workloads/{instance}/stop")
    cloud.settle()
    squatter = cloud.run(other := cloud.add_tenant("other"), gpus=8)
    cloud.add_node()

    acme.post(f"workloads/{instance}/start")
    cloud.settle()
    assert "node that has its files" in acme.workload(instance)["reason"]

    other.delete(f"workloads/{squatter}")
    cloud.settle()
    assert node.assignment(instance).want == "run"
    assert [run["number"] for run in acme.list(f"workloads/{instance}/runs")] == [1, 2]


@pytest.mark.parametrize("fault", ["its command ends", "it cannot start again"])
def test_a_fault_never_erases_an_instances_files(cloud, node, acme, fault):
    instance = cloud.run(acme, command=["serve"])
    node.exit(instance, 1)
    if fault == "it cannot start again":
        acme.post(f"workloads/{instance}/start")
        cloud.schedule()
        node.exit(instance, None, detail="The image is gone.")
    assert (acme.state(instance), node.desired.erase) == ("stopped", [])


def test_an_image_that_does_not_exist_fails_for_free_and_frees_everything(cloud, node, acme):
    for _ in range(3):
        instance = acme.launch(gpus=8, image="no/such:image")
        cloud.schedule()
        node.report(wire.Preparing(rank_id=node.assignment(instance).rank_id, detail="Pulling no/such:image"))
        assert acme.workload(instance)["reason"] == "Pulling no/such:image"
        cloud.pass_time(seconds=40)
        node.exit(instance, None, detail="manifest unknown")
        workload = acme.workload(instance)
        assert (workload["state"], workload["reason"]) == ("failed", "It could not start. manifest unknown")
    assert acme.get("balance")["balance_micros"] == 1_000_000_000
    assert (acme.get("quota")["used_gpus"], acme.list("offers")[0]["available"]) == (0, 8)


def test_gpus_stay_booked_until_the_node_confirms_the_stop(cloud, node, acme):
    first, second = cloud.run(acme, gpus=8), (other := cloud.add_tenant("other")).launch()
    acme.delete(f"workloads/{first}")
    cloud.schedule()
    assert (acme.state(first), other.state(second)) == ("stopping", "queued")
    cloud.settle()
    assert (acme.state(first), other.state(second)) == ("terminated", "running")


def test_cancelling_a_queued_workload_ends_it_at_once(cloud, node, acme):
    workload = acme.delete(f"workloads/{acme.launch()}")
    cloud.schedule()
    assert (workload["state"], node.desired.assignments) == ("terminated", [])


def test_cancel_wins_over_a_late_start_and_a_late_success(cloud, node, acme):
    job = acme.launch(kind="job", command=["true"])
    cloud.schedule()
    acme.delete(f"workloads/{job}")
    cloud.pass_time(seconds=1)
    node.start(job)
    cloud.pass_time(seconds=1)
    node.exit(job, 0)
    assert states(acme, job) == ["queued", "starting", "stopping", "terminated"]
    assert acme.workload(job)["cost_micros"] == 0


def test_terminating_overrides_a_stop_and_not_the_reverse(cloud, acme):
    instance = cloud.run(acme)
    acme.post(f"workloads/{instance}/stop")
    acme.delete(f"workloads/{instance}")
    acme.post(f"workloads/{instance}/stop")
    cloud.settle()
    assert acme.state(instance) == "terminated"
    assert acme.delete(f"workloads/{instance}")["state"] == "terminated"
    assert acme.refusal("POST", f"workloads/{instance}/start")["code"] == "wrong_state"


def test_a_slow_start_is_stopped_at_its_deadline(cloud, node, acme, settings):
    instance = acme.launch()
    cloud.schedule()
    cloud.pass_time(seconds=settings.START_DEADLINE_S + 1)
    node.converge()
    assert (acme.state(instance), acme.workload(instance)["cost_micros"]) == ("failed", 0)


def test_reports_may_be_repeated(cloud, node, acme):
    job = cloud.run(acme, kind="job", command=["true"])
    rank_id = node.assignment(job).rank_id
    cloud.pass_time(seconds=10)
    output, exited = (
        wire.Output(rank_id=rank_id, offset=0, data=b"hi\n"),
        wire.Exited(rank_id=rank_id, exit_code=0, ran_ms=9000),
    )
    for _ in range(2):
        node.report(wire.Started(rank_id=rank_id), output, output, exited)
    assert states(acme, job) == ["queued", "starting", "running", "succeeded"]
    assert acme.workload(job)["cost_micros"] == PRICE * 9 // 3600


def test_a_node_speaks_only_for_its_own_ranks(cloud, node, acme):
    instance = cloud.run(acme)
    cloud.add_node().report(wire.Exited(rank_id=node.assignment(instance).rank_id, exit_code=0, ran_ms=0))
    assert acme.state(instance) == "running"


def test_members_control_only_their_own_workloads(cloud, acme):
    member = cloud.add_member("acme", "member")
    theirs, admins = cloud.run(member), cloud.run(acme)
    assert member.refusal("DELETE", f"workloads/{admins}")["code"] == "not_owner"
    assert acme.post(f"workloads/{theirs}/stop")["state"] == "stopping"


def test_the_operator_stops_any_workload_with_a_reason(cloud, acme):
    instance = cloud.run(acme)
    cloud.operator.post(f"operator/workloads/{instance}/stop", reason="Idle for a week")
    cloud.settle()
    assert acme.workload(instance)["reason"] == "Stopped by the operator: Idle for a week"


@pytest.mark.parametrize(
    ("spec", "code", "field"),
    [
        ({"gpus": 17}, "over_limit", "gpus"),
        ({"gpus": 9}, "no_such_node", "gpus"),
        ({"offer": "b200"}, "invalid", "offer"),
        ({"template": "nothing"}, "invalid", "template"),
        ({"pool": "nowhere"}, "invalid", "pool"),
        ({"kind": "job"}, "invalid", "command"),
        ({"grace_s": 301}, "invalid", "grace_s"),
        ({"command": ["x" * 60_000] * 3}, "invalid", "command"),
        ({"env": {"NVIDIA_VISIBLE_DEVICES": "all"}}, "invalid", "env.NVIDIA_VISIBLE_DEVICES"),
    ],
)
def test_a_launch_that_could_never_run_is_refused_with_the_cause(cloud, node, spec, code, field):
    api = cloud.add_tenant("acme", limit_gpus=16)
    problem = api.refusal("POST", "workloads", {"offer": "h100", **spec})
    assert (problem["status"], problem["code"], problem["errors"][0]["field"]) == (422, code, field)
    assert api.list("workloads") == []


def test_lists_are_filtered_and_paged_with_a_fixed_number_of_queries(cloud, acme, django_assert_max_num_queries):
    launched = [acme.launch(name=f"sweep {n}%") for n in range(7)]
    acme.delete(f"workloads/{acme.launch(name='sweep')}")
    cloud.settle()
    with django_assert_max_num_queries(5):
        first = acme.get("workloads?active=true&limit=5")
    second = acme.get(first["next"].partition("/api/v1/")[2])
    assert [each["id"] for each in first["results"] + second["results"]] == launched[::-1]
    assert second["next"] is None
    assert len(acme.list("workloads?search=%25")) == 7


def test_a_template_alone_gets_the_cheapest_offer_with_room(cloud, acme):
    cloud.add_node(gpus=1, model="NVIDIA L4")
    cloud.operator.patch("operator/offers/l4", price_micros_per_hour=1)
    cloud.operator.post("operator/templates", id="box", name="Box", image="ours:1")
    assert [acme.workload(cloud.run(acme, offer=None, template="box"))["offer"] for _ in range(2)] == ["l4", "h100"]


def test_a_job_that_had_already_succeeded_is_not_made_stopped(cloud, node, acme):
    job = cloud.run(acme, kind="job", command=["true"])
    cloud.pass_time(seconds=20)
    acme.post(f"workloads/{job}/stop")
    node.exit(job, 0, age_ms=5000)
    assert acme.state(job) == "succeeded"


def test_a_queued_workload_that_can_no_longer_run_is_stopped_with_the_cause(cloud, acme):
    large, small = acme.launch(gpus=8), acme.launch(gpus=4)
    cloud.operator.patch("operator/tenants/acme/quota", limit_gpus=4)
    cloud.pass_time(minutes=11)
    assert (acme.state(large), acme.state(small)) == ("stopped", "queued")
    assert "your limit is 4" in acme.workload(large)["reason"]
