"""Machines for real nodes: Podman rigs with a cable between them, and a real install that they have joined.

with real_install(nodes=2) as install:
    job = install.launch("hostname", kind="job", nodes=2)
    install.reach(job, "succeeded")
"""

import subprocess
import sys
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import httpx

from tests.rigs.first_operator import first_operator_keys
from tests.rigs.podman import IMAGE, podman_rig
from tests.rigs.stack import Stack

# Not private, so the rules that close private ranges to tenants hide no fault. Neither rig has a route beyond them.
ADDRESSES = ["198.51.100.1", "198.51.100.2"]


@contextmanager
def linked_rigs(gpus=2, mtu=1500):
    with podman_rig(gpus) as first, podman_rig(gpus) as second:
        first.sh(f"ip link add cable type veth peer name cable netns {second.pid}")
        for rig, address in zip((first, second), ADDRESSES, strict=True):
            rig.sh(f"ip address add {address}/24 dev cable; ip link set cable mtu {mtu} up")
        yield [first, second]


@dataclass(frozen=True)
class Install:
    stack: Stack
    rigs: list
    operator: httpx.Client
    api: httpx.Client  # of the tenant acme, which has funds
    offer: str

    def launch(self, script, *, api=None, **spec):
        spec = {"offer": self.offer, "image": IMAGE, "command": ["sh", "-c", script], "grace_s": 0, **spec}
        reply = (api or self.api).post("workloads", json=spec)
        assert reply.status_code == 201, reply.text
        return reply.json()["id"]

    def reach(self, workload_id, state, *, api=None):
        def settled():
            workload = (api or self.api).get(f"workloads/{workload_id}").json()
            return workload["state"] in (state, "failed") and workload

        workload = self.stack.wait_for(settled, f"it to be {state}")
        assert workload["state"] == state, workload["reason"]

    def log_with(self, workload_id, word, *, rank=0, api=None):
        def log():
            text = (api or self.api).get(f"workloads/{workload_id}/logs", params={"rank": rank}).text
            return word in text and text

        return self.stack.wait_for(log, f"{word!r} in the log")


@contextmanager
def real_install(nodes, *, memory_gib=1):
    with ExitStack() as cleanup:
        rigs = cleanup.enter_context(linked_rigs()) if nodes == 2 else [cleanup.enter_context(podman_rig(2))]
        stack = cleanup.enter_context(Stack(demo=False))
        operator, api = first_operator_keys(stack)
        for rig, address in zip(rigs, ADDRESSES, strict=False):
            rig.forward(stack.port)
            token = operator.post("operator/join-tokens").json()["token"]
            command = [*rig.enter, sys.executable, "-m", "gpuaas.agent", f"--state-dir={rig.folder}/state"]
            command += [f"--server={stack.url}", f"--token={token}", f"--engine={rig.engine}", f"--name={address}"]
            command += [f"--address={address}", "--cpus=2", f"--memory-gib={memory_gib}", "--disk-gib=1"]
            command += ["--volume-gib=4", "--simulate=2xNVIDIA H100 80GB HBM3:81559"]  # the stubs' UUIDs would clash
            agent = cleanup.enter_context(subprocess.Popen(command))
            cleanup.callback(agent.terminate)
        stack.wait_for(lambda: len(operator.get("operator/nodes").json()["results"]) == nodes, "the nodes to join")
        [offer] = stack.wait_for(lambda: operator.get("operator/offers").json()["results"], "an offer to be proposed")
        operator.patch(f"operator/offers/{offer['id']}", json={"price_micros_per_hour": 3_600_000, "published": True})
        operator.post("finance/tenants/acme/credits", json={"amount_micros": 100_000_000}).raise_for_status()
        yield Install(stack, rigs, operator, api, offer["id"])
