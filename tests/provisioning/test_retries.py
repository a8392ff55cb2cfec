import pytest


def run_job(cloud, api, **spec):
    return cloud.run(api, kind="job", command=["train"], **spec)


def test_a_failed_job_is_run_again_after_a_growing_delay_until_its_retries_are_spent(cloud, node, acme):
    job = run_job(cloud, acme, retry={"times": 2, "delay_s": 10})
    for number, delay_s in ((1, 10), (2, 20)):
        node.exit(job, 7)
        assert acme.workload(job)["reason"] == f"It exited with code 7. Retry {number} of 2 follows in {delay_s} s."
        for seconds, state in ((delay_s - 1, "queued"), (1, "running")):
            cloud.pass_time(seconds=seconds)
            cloud.settle()
            assert acme.state(job) == state
    node.exit(job, 9)
    seen = acme.workload(job)
    assert [seen[name] for name in ("state", "exit_code", "retries", "preemptions")] == ["failed", 9, 2, 0]
    assert seen["billed_ms"] == 0, "the delays are free"


def test_only_the_listed_exit_codes_are_retried(cloud, node, acme):
    job = run_job(cloud, acme, retry={"times": 5, "delay_s": 0, "exit_codes": [75]})
    node.exit(job, 75)
    cloud.settle()
    node.exit(job, 1)
    assert (acme.state(job), acme.workload(job)["retries"]) == ("failed", 1)


def test_a_missing_image_fails_at_once_and_frees_everything_at_no_cost(cloud, node, acme):
    job = acme.submit(gpus=8, retry={"times": 5})
    cloud.schedule()
    cloud.pass_time(seconds=30)
    node.exit(job, None, detail="The registry says: manifest unknown.")
    seen = acme.workload(job)
    assert (seen["state"], seen["cost_micros"], acme.get("quota")["used_gpus"]) == ("failed", 0, 0)
    assert seen["reason"].endswith("manifest unknown.")
    assert cloud.run(acme, gpus=8)


def test_running_out_of_time_is_not_retried(cloud, acme):
    job = run_job(cloud, acme, retry={"times": 5}, max_run_s=60)
    cloud.pass_time(seconds=60)
    cloud.settle()
    assert acme.state(job) == "failed"


def test_a_gang_is_retried_whole_and_a_stop_wins_over_the_retry(cloud, node, acme):
    other = cloud.add_node()
    job = run_job(cloud, acme, nodes=2, retry={"times": 3, "delay_s": 0})
    first_network = node.assignment(job).gang.network
    other.exit(job, 1)
    cloud.settle()
    assert (acme.state(job), acme.workload(job)["retries"]) == ("running", 1)
    assert node.assignment(job).gang.network == other.assignment(job).gang.network != first_network
    other.exit(job, 1)
    acme.post(f"workloads/{job}/stop")
    cloud.settle()
    assert acme.state(job) == "stopped"


@pytest.mark.parametrize("fate", ["lost", "removed"])
def test_a_job_with_retries_leaves_a_dead_node(cloud, node, acme, fate):
    job = run_job(cloud, acme, retry={"times": 1, "delay_s": 0, "exit_codes": [75]})
    spare, node.silent = cloud.add_node(), True
    if fate == "lost":
        cloud.pass_time(minutes=2)
    else:
        cloud.operator.delete(f"operator/nodes/{node.id}?force=true")
    cloud.settle()
    assert (acme.state(job), spare.assignment(job).env["GPUAAS_RUN_NUMBER"]) == ("running", "2")
    if fate == "lost":
        node.exit(job, 0)
        assert acme.state(job) == "running", "the late result is refused"


def test_an_instance_has_no_retries(acme):
    assert "Only a job" in acme.refusal("POST", "workloads", {"retry": {"times": 1}})["detail"]


def test_a_job_that_its_volume_pins_stays_on_a_lost_node(cloud, node, acme):
    acme.post("volumes", name="data", size_gib=1)
    job = run_job(cloud, acme, retry={"times": 1}, volumes={"data": "/data"}, gpus=8)
    node.silent = True
    cloud.pass_time(minutes=2)
    assert (acme.state(job), acme.workload(job)["retries"]) == ("running", 0)
