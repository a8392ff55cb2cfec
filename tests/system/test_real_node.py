"""A real install and a real agent with Podman, from the first operator to a removed node."""

import os
import re
import subprocess
import sys

import pytest

from tests.rigs.first_operator import first_operator_keys
from tests.rigs.podman import IMAGE, podman_rig
from tests.rigs.stack import Stack


@pytest.fixture
def install(tmp_path):
    with podman_rig(gpus=4) as rig, Stack(demo=False) as stack:
        operator, api = first_operator_keys(stack)
        rig.forward(stack.port)
        token = operator.post("operator/join-tokens").json()["token"]
        flags = [f"--state-dir={tmp_path}", f"--server={stack.url}", f"--token={token}", f"--engine={rig.engine}"]
        sizes = ["--cpus=2", "--memory-gib=1", "--disk-gib=1"]
        agent = subprocess.Popen(
            [*rig.enter, sys.executable, "-m", "gpuaas.agent", *flags, *sizes], env=os.environ | rig.agent_env
        )
        try:
            yield stack, rig, agent, operator, api
        finally:
            agent.terminate()
            agent.wait()


def test_a_node_joins_runs_containers_on_their_own_gpus_and_is_removed(install):
    stack, rig, agent, operator, api = install
    [offer] = stack.wait_for(lambda: operator.get("operator/offers").json()["results"], "an offer to be proposed")
    operator.patch(f"operator/offers/{offer['id']}", json={"price_micros_per_hour": 3_600_000, "published": True})
    operator.post("finance/tenants/acme/credits", json={"amount_micros": 10_000_000})

    def launch(gpus, script):
        spec = {"offer": offer["id"], "gpus": gpus, "image": IMAGE, "command": ["sh", "-c", script], "grace_s": 0}
        return api.post("workloads", json=spec).json()["id"]

    def reach(workload_id, state):
        stack.wait_for(lambda: api.get(f"workloads/{workload_id}").json()["state"] == state, f"it to be {state}")

    def log_with(workload_id, word):
        return stack.wait_for(lambda: word in (text := api.get(f"workloads/{workload_id}/logs").text) and text, word)

    instances = [
        launch(gpus, "ls /dev/nvidia[0-9]; echo x >> n; echo start $(wc -l < n); sleep 999") for gpus in (1, 3)
    ]
    for instance in instances:
        log = log_with(instance, "start 1")
        [rank] = api.get(f"workloads/{instance}/runs").json()["results"][0]["ranks"]
        assert re.findall(r"/dev/nvidia(\d)", log) == [str(rig.gpu_uuids.index(each)) for each in rank["gpu_uuids"]]

    api.post(f"workloads/{instances[0]}/stop")
    reach(instances[0], "stopped")
    api.post(f"workloads/{instances[0]}/start")
    assert log_with(instances[0], "start 2")

    for instance in instances:
        api.delete(f"workloads/{instance}")
        reach(instance, "terminated")
        workload = api.get(f"workloads/{instance}").json()
        assert (workload["cost_micros"], workload["simulated"]) == (workload["billed_ms"] * workload["gpus"], False)

    [node] = operator.get("operator/nodes").json()["results"]
    operator.delete(f"operator/nodes/{node['id']}").raise_for_status()
    assert agent.wait(60) == 0
    assert stack.audit().returncode == 0
