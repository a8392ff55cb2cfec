"""Each process of the real stack is killed in the middle of a run."""

import signal
from datetime import datetime, timedelta

import httpx
import pytest

from tests.rigs.stack import Stack

# It ends when told to, and says for how long it ran by its own clock.
PROGRAM = """
import os, sys, time
began = time.monotonic()
print("pid", os.getpid())
while not os.path.exists(sys.argv[1]):
    time.sleep(0.02)
print("ran", time.monotonic() - began)
sys.exit(7)
"""


@pytest.fixture(scope="module")
def stack():
    with Stack(env={"GPUAAS_NODE_LOST_AFTER_S": "6"}) as running:
        yield running
        assert running.audit().returncode == 0


@pytest.fixture
def api(stack):
    return stack.client(stack.demo["tenants"]["research"])


def get(api, path):
    """Nothing, while the server is away."""
    try:
        response = api.get(path)
    except httpx.TransportError:
        return None
    return response if response.is_success else None


def reach(stack, api, job, state):
    def found():
        response = get(api, f"workloads/{job}")
        return response and response.json()["state"] == state and response.json()

    return stack.wait_for(found, f"{job} to be {state}")


def launch(stack, api, flag):
    spec = {"kind": "job", "offer": "a100", "gpus": 2, "command": ["python", "-c", PROGRAM, str(flag)]}
    job = api.post("workloads", json=spec).json()["id"]
    reach(stack, api, job, "running")
    stack.wait_for(lambda: "pid" in api.get(f"workloads/{job}/logs").text, "the job's first line")
    return job, "node-" + api.get(f"workloads/{job}/runs").json()["results"][0]["ranks"][0]["node"]


def assert_ended_right(stack, api, job):
    workload = reach(stack, api, job, "failed")
    ran = datetime.fromisoformat(workload["ended_at"]) - datetime.fromisoformat(workload["started_at"])
    ran_ms = ran // timedelta(milliseconds=1)
    first, last = api.get(f"workloads/{job}/logs").text.splitlines()  # so it ran once, and no line came twice
    assert (workload["exit_code"], first.split()[0]) == (7, "pid")
    assert workload["cost_micros"] == workload["price_micros_per_hour"] * 2 * ran_ms // 3_600_000
    return ran_ms / 1000 - float(last.split()[1])


@pytest.mark.parametrize("victim", ["agent", "worker", "beat", "web", "redis", "postgres"])
def test_a_run_outlives(stack, api, tmp_path, victim):
    before = api.get("balance").json()["balance_micros"]
    job, agent = launch(stack, api, tmp_path / "end")
    stack.kill(agent if victim == "agent" else victim)

    def newest_sample():
        response = get(api, f"workloads/{job}/metrics?span=recent")
        return max((each["at"] for each in response.json()["samples"]), default="") if response else ""

    seen = newest_sample()
    stack.wait_for(lambda: newest_sample() > seen, "telemetry to flow again")
    assert reach(stack, api, job, "running")
    (tmp_path / "end").touch()
    assert_ended_right(stack, api, job)
    assert api.get("balance").json()["balance_micros"] == before - api.get(f"workloads/{job}").json()["cost_micros"]


def test_a_job_that_ends_while_its_agent_is_dead_is_not_billed_for_the_gap(stack, api, tmp_path):
    job, agent = launch(stack, api, tmp_path / "end")
    stack.kill(agent, signal.SIGSTOP, wait=False)
    (tmp_path / "end").touch()
    stack.wait_for(lambda: "silent" in api.get(f"workloads/{job}").json()["reason"], "the node to be lost")
    stack.kill(agent)
    assert abs(assert_ended_right(stack, api, job)) < 5  # the gap was over 6 s; this is Python's own start and exit


@pytest.mark.parametrize("victim", ["worker", "redis"])
def test_a_launch_and_a_stop_whose_wake_ups_are_lost_still_happen(stack, api, victim):
    stack.kill(victim, wait=False)
    instance = api.post("workloads", json={"offer": "a100"}).json()["id"]
    reach(stack, api, instance, "running")
    stack.wait_for(lambda: stack.pid(victim), f"{victim} to be restarted")
    stack.kill(victim, wait=False)
    assert api.delete(f"workloads/{instance}").status_code == 200
    reach(stack, api, instance, "terminated")
