import pytest

from gpuaas.protocol.node import Output
from tests.rigs.cloud import PRICE


@pytest.fixture
def pair(cloud, node):
    return node, cloud.add_node()


def run_gang(cloud, api, **spec):
    return cloud.run(api, kind="job", command=["train"], gpus=4, nodes=2, **spec)


def test_it_is_billed_from_when_all_ranks_run_and_succeeds_when_all_do(cloud, acme, pair):
    job = acme.submit(gpus=4, nodes=2)
    cloud.schedule()
    envs = [node.assignment(job).env for node in pair]
    assert sorted((env["NODE_RANK"], env["NUM_NODES"]) for env in envs) == [("0", "2"), ("1", "2")]
    for node, state in zip(pair, ("starting", "running"), strict=True):
        cloud.pass_time(seconds=10)
        node.start(job)
        assert acme.state(job) == state
    for node, state in zip(pair, ("running", "succeeded"), strict=True):
        cloud.pass_time(seconds=18)
        node.exit(job, 0)
        assert (acme.state(job), acme.workload(job)["exit_code"]) == (state, 0 if state == "succeeded" else None)
    assert acme.workload(job)["cost_micros"] == PRICE * 8 // 100


def test_each_rank_has_its_own_log(committing_cloud):
    cloud = committing_cloud
    nodes, acme = [cloud.add_node(), cloud.add_node()], cloud.add_tenant("acme")
    job = run_gang(cloud, acme)
    for node in nodes:
        assignment = node.assignment(job)
        node.report(Output(rank_id=assignment.rank_id, offset=0, data=assignment.env["NODE_RANK"].encode()))
    assert [acme.text(f"workloads/{job}/logs?rank={rank}") for rank in (0, 1)] == ["0", "1"]
    assert acme.refusal("GET", f"workloads/{job}/logs?rank=2")["errors"][0]["field"] == "rank"


def test_it_starts_whole_or_not_at_all(cloud, acme, pair):
    cloud.run(cloud.add_tenant("other"), gpus=8)
    job = acme.submit(gpus=4, nodes=2)
    cloud.settle()
    assert acme.workload(job)["reason"].endswith("4 × h100 on each of 2 nodes, and there is room on 1.")
    assert acme.list(f"workloads/{job}/runs") == []


def test_what_could_never_be_a_gang_is_refused(cloud, acme, pair):
    job = {"kind": "job", "command": ["train"], "offer": "h100"}
    assert acme.refusal("POST", "workloads", {**job, "nodes": 3})["code"] == "no_such_node"
    assert acme.refusal("POST", "workloads", {**job, "nodes": 2, "gpus": 5})["code"] == "over_limit"
    assert "NODE_RANK" in acme.refusal("POST", "workloads", {**job, "nodes": 2, "env": {"NODE_RANK": "1"}})["detail"]
    assert "Only a job" in acme.refusal("POST", "workloads", {"nodes": 2})["detail"]


def test_one_failing_rank_stops_the_others_and_fails_the_job(cloud, acme, pair):
    job = run_gang(cloud, acme, preemptible=True)
    rank = pair[1].assignment(job).env["NODE_RANK"]
    pair[1].exit(job, 3)
    assert (acme.state(job), pair[0].assignment(job).want) == ("stopping", "stop")
    cloud.settle()
    seen = acme.workload(job)
    assert (seen["state"], seen["exit_code"], seen["reason"]) == ("failed", 3, f"Rank {rank} exited with code 3.")


def test_a_rank_that_cannot_start_costs_nothing(cloud, acme, pair):
    job = acme.submit(gpus=4, nodes=2)
    cloud.schedule()
    pair[0].start(job)
    cloud.pass_time(seconds=20)
    pair[1].exit(job, None, detail="No such image.")
    cloud.settle()
    seen = acme.workload(job)
    assert (seen["state"], seen["cost_micros"], seen["reason"][-14:]) == ("failed", 0, "No such image.")


@pytest.mark.parametrize("fate", ["lost", "removed", "lost, then removed"])
@pytest.mark.parametrize(("preemptible", "state"), [(True, "queued"), (False, "failed")])
def test_when_one_node_fails_the_whole_gang_stops(cloud, acme, pair, fate, preemptible, state):
    job = run_gang(cloud, acme, preemptible=preemptible)
    cloud.pass_time(seconds=36)
    pair[1].silent = True
    if "lost" in fate:
        cloud.pass_time(minutes=2)
    if "removed" in fate:
        cloud.operator.delete(f"operator/nodes/{pair[1].id}?force=true")
    assert (pair[0].assignment(job).want, pair[0].assignment(job).grace_ms) == ("stop", 30_000)
    cloud.settle()
    assert (acme.state(job), acme.workload(job)["billed_ms"]) == (state, 36_000)
    cloud.add_node()
    cloud.settle()
    assert acme.state(job) == ("running" if preemptible else "failed")
