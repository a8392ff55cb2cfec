import pytest

from gpuaas.scheduler.planning import plan
from gpuaas.scheduler.policy import Policy
from provisioning.fleet.models import Pool
from provisioning.scheduling import cycle, tasks
from provisioning.scheduling.snapshots import read_scene
from tenants.access import all_tenants
from tests.rigs.cloud import PRICE

MIN_RUN_S = round(Policy().min_run_s)
CHEAP = PRICE * 70 // 100


@pytest.fixture
def owner(cloud, node):
    return cloud.add_tenant("owner", guarantee_gpus=8)


def borrow(cloud, api, **spec):
    return cloud.run(api, **{"kind": "job", "command": ["train"], "gpus": 8, "preemptible": True, **spec})


def take_back(cloud, owner):
    cloud.pass_time(seconds=MIN_RUN_S)
    claim = owner.launch(gpus=8)
    cloud.schedule()
    return claim


def test_a_guarantee_is_lent_and_taken_back_and_the_job_keeps_one_cost(cloud, node, acme, owner):
    job, claim = borrow(cloud, acme), owner.launch(gpus=8)
    cloud.settle()
    assert (acme.state(job), owner.state(claim)) == ("running", "queued")
    assert owner.workload(claim)["reason"].endswith("8 × h100: 1 preemptible workload has to stop first.")

    cloud.pass_time(seconds=MIN_RUN_S)
    cloud.schedule()
    assert (node.assignment(job).want, node.assignment(job).grace_ms) == ("stop", 30_000)
    assert "guaranteed to another tenant" in acme.workload(job)["reason"]
    cloud.pass_time(seconds=6)
    node.exit(job, 0)
    cloud.settle()
    seen = acme.workload(job)
    assert (seen["state"], seen["preemptions"], seen["exit_code"], owner.state(claim)) == ("queued", 1, None, "running")

    owner.delete(f"workloads/{claim}")
    cloud.settle()
    cloud.pass_time(seconds=100)
    node.exit(job, 0)
    costs = [CHEAP * 8 * seconds // 3600 for seconds in (MIN_RUN_S + 6, 100)]
    assert (acme.state(job), acme.workload(job)["cost_micros"]) == ("succeeded", sum(costs))
    assert not any("owner" in reason for reason in acme.reasons(job))


def test_nothing_is_evicted_for_a_workload_that_has_left_the_queue(cloud, acme, owner):
    job = borrow(cloud, acme)
    cloud.pass_time(seconds=MIN_RUN_S)
    claim = owner.launch(gpus=8)
    with all_tenants():
        scene = read_scene(Pool.objects.get())
    decided = plan(scene.snapshot, scene.now_s, scene.policy)
    assert job in decided.evictions
    owner.delete(f"workloads/{claim}")
    with all_tenants():
        cycle.apply_plan(scene, decided)
    assert acme.state(job) == "running"


def test_a_job_that_had_finished_before_the_eviction_is_not_run_again(cloud, node, acme, owner):
    job = borrow(cloud, acme)
    take_back(cloud, owner)
    node.exit(job, 0, age_ms=500)
    assert (acme.state(job), acme.workload(job)["preemptions"]) == ("succeeded", 0)


@pytest.mark.parametrize(("method", "path", "state"), [("POST", "/stop", "stopped"), ("DELETE", "", "terminated")])
def test_a_person_wins_over_the_requeue(cloud, acme, owner, method, path, state):
    job = borrow(cloud, acme)
    take_back(cloud, owner)
    acme.request(method, f"workloads/{job}{path}")
    cloud.settle()
    assert acme.state(job) == state


@pytest.mark.parametrize(("kind", "state"), [("job", "running"), ("instance", "queued")])
def test_a_preempted_job_moves_and_an_instance_waits_for_its_files(cloud, node, acme, owner, kind, state):
    workload = borrow(cloud, acme, kind=kind)
    take_back(cloud, owner)
    cloud.settle()
    other = cloud.add_node()
    cloud.schedule()
    other.converge()
    assert (acme.state(workload), node.desired.erase) == (state, [workload] if kind == "job" else [])
    cloud.settle()
    assert node.desired.erase == other.desired.erase == []


def test_resumable_work_takes_turns_with_another_tenants(cloud, acme):
    jobs = [borrow(cloud, acme, gpus=4, resumable=True) for _ in range(2)]
    cloud.pass_time(seconds=MIN_RUN_S)
    cloud.run(cloud.add_tenant("other"), gpus=4, preemptible=True)
    [evicted] = [job for job in jobs if acme.state(job) == "queued"]
    assert any("to take turns" in reason for reason in acme.reasons(evicted))


def test_a_lowered_limit_evicts_only_preemptible_work(cloud, acme):
    firm, loose = cloud.run(acme, gpus=4), borrow(cloud, acme, gpus=4)
    cloud.pass_time(seconds=MIN_RUN_S)
    cloud.operator.patch("operator/tenants/acme/quota", limit_gpus=2)
    cloud.settle()
    assert (acme.state(firm), acme.state(loose)) == ("running", "queued")
    assert any("limit was lowered" in reason for reason in acme.reasons(loose))


def test_the_sweep_wakes_a_pool_when_its_plan_asked(cloud, acme, monkeypatch):
    woken = []
    monkeypatch.setattr(tasks, "wake_cycle", woken.append)
    cloud.operator.patch("operator/pools/default", min_run_s=20)
    borrow(cloud, acme)
    cloud.operator.patch("operator/tenants/acme/quota", limit_gpus=2)
    cloud.schedule()
    for seconds, expected in ((19, []), (1, ["default"])):
        cloud.pass_time(seconds=seconds)
        tasks.sweep()
        assert woken == expected


@pytest.mark.parametrize(("resumable", "state"), [(True, "running"), (False, "queued")])
def test_only_resumable_work_makes_way_for_a_higher_priority(cloud, acme, resumable, state):
    cloud.operator.patch("operator/tenants/acme/quota", limit_gpus=16)
    job = borrow(cloud, acme, resumable=resumable, priority="low")
    cloud.pass_time(seconds=MIN_RUN_S)
    urgent = acme.submit(gpus=8, priority="high", preemptible=True)
    cloud.settle()
    assert acme.state(urgent) == state
    assert any("other work of your tenant" in reason for reason in acme.reasons(job)) == resumable


def test_the_run_time_counts_over_all_runs(cloud, acme, owner):
    job = borrow(cloud, acme, max_run_s=MIN_RUN_S + 50)
    claim = take_back(cloud, owner)
    cloud.settle()
    owner.delete(f"workloads/{claim}")
    cloud.settle()
    for seconds, state in ((49, "running"), (1, "failed")):
        cloud.pass_time(seconds=seconds)
        cloud.settle()
        assert acme.state(job) == state
    assert "maximum run time" in acme.workload(job)["reason"]
