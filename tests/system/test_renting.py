"""A real install rents from the AWS rig, through Celery and boto3. Its machines are real agents with Podman."""

import os
from contextlib import closing
from datetime import datetime, timedelta

import pytest

from tests.rigs.aws import ACCOUNT, AwsRig
from tests.rigs.booted_machine import booted
from tests.rigs.first_operator import first_operator_keys
from tests.rigs.podman import IMAGE
from tests.rigs.s3 import s3_rig
from tests.rigs.stack import Stack

# Its first run counts until SIGTERM, and only then saves. Its second says where it would go on from.
RESUMING = """
cd $GPUAAS_CHECKPOINT_DIR
if [ -e step ]; then echo resumed at $(cat step) $(md5sum weights); exit 0; fi
head -c 9000000 /dev/urandom > weights
trap 'echo $step > step; echo saved $step $(md5sum weights); exit 0' TERM
step=0
echo counting
while sleep 0.1; do step=$((step + 1)); done
"""


class Install:
    def __init__(self, stack, aws, s3):
        self.stack, self.aws, self.s3 = stack, aws, s3
        self.operator, self.api = first_operator_keys(stack)
        self.operator.post("operator/clouds", json=ACCOUNT).raise_for_status()
        stack.wait_for(lambda: self.operator.get("operator/listings").json()["results"], "AWS's prices")
        offer = {"price_micros_per_hour": 3_600_000, "published": True, "cpu_milli": 1000, "memory_mib": 256}
        self.operator.patch("operator/offers/l4", json={**offer, "disk_mib": 256}).raise_for_status()
        self.operator.patch("operator/pools/default/scaling", json={"eagerness": 0}).raise_for_status()
        self.operator.post("finance/tenants/acme/credits", json={"amount_micros": 100_000_000}).raise_for_status()

    def submit(self, script, **spec):
        job = {"kind": "job", "offer": "l4", "image": IMAGE, "command": ["sh", "-c", script], **spec}
        return "workloads/" + self.api.post("workloads", json=job).raise_for_status().json()["id"]

    def reach(self, job, state):
        return self.stack.wait_for(lambda: (seen := self.api.get(job).json())["state"] == state and seen, state)

    def machine(self, number):
        return self.stack.wait_for(lambda: self.aws.machines[number:], "a machine to be rented")[0]

    def wait_until_all_is_given_back(self):
        def is_renting():
            return self.operator.get("operator/rentals?active=true").json()["results"]

        self.stack.wait_for(lambda: not is_renting(), "every rental to end")
        assert self.aws.live == []


@pytest.fixture(scope="module")
def install():
    with pytest.MonkeyPatch.context() as patch, closing(AwsRig()) as aws, s3_rig() as s3:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        aws.catalog.prices = {"g6.xlarge": aws.catalog.prices["g6.xlarge"]}
        with Stack(demo=False, env=aws.environment | s3.environment) as stack:
            assert aws.calls == []
            yield Install(stack, aws, s3)
            assert stack.audit().returncode == 0
            assert "Traceback" not in stack.output


def test_a_launch_on_an_empty_fleet_rents_a_node_runs_and_gives_it_back(install):
    aws, first = install.aws, len(install.aws.machines)
    aws.fail("RunInstances", "InsufficientInstanceCapacity", times=1)
    aws.time_out("RunInstances", "after")
    job = install.submit("echo hello")
    machine = install.machine(first)
    install.reach(job, "provisioning")
    with booted(machine) as node:
        finished = install.reach(job, "succeeded")
        install.wait_until_all_is_given_back()
        node.wait_until_off()
    assert install.api.get(f"{job}/logs").text == "hello\n"
    assert (aws.machines[first:], machine.spot, finished["cost_micros"]) == ([machine], False, finished["billed_ms"])


def test_a_job_interrupted_on_spot_finishes_elsewhere_from_its_checkpoint_and_the_gap_is_free(install):
    stack, api, aws, first = install.stack, install.api, install.aws, len(install.aws.machines)
    job = install.submit(RESUMING, resumable=True)
    with booted(spot := install.machine(first)) as node:
        stack.wait_for(lambda: "counting" in api.get(f"{job}/logs").text, "the job to count")
        node.metadata.interrupt(within_s=120)
        node.wait_until_off()
    checkpoint = api.get(f"{job}/checkpoints").json()["results"][0]
    assert spot.spot
    assert install.s3.keys[-2:] == [f"install/checkpoints/{checkpoint['id']}/00000{part}" for part in (0, 1)]
    with booted(install.machine(first + 1)):
        finished = install.reach(job, "succeeded")
        install.wait_until_all_is_given_back()

    _, saved, resumed = api.get(f"{job}/logs").text.splitlines()
    assert resumed == saved.replace("saved", "resumed at")
    runs = sorted(api.get(f"{job}/runs").json()["results"], key=lambda run: run["started_at"])
    began, stopped, began_again, ended = (
        datetime.fromisoformat(run[name]) for run in runs for name in ("started_at", "ended_at")
    )
    lengths_ms = [length // timedelta(milliseconds=1) for length in (stopped - began, ended - began_again)]
    assert stopped <= datetime.fromisoformat(checkpoint["saved_at"]) < began_again
    assert finished["cost_micros"] == sum(finished["price_micros_per_hour"] * ms // 3_600_000 for ms in lengths_ms)
    assert (finished["preemptions"], len(aws.machines)) == (1, first + 2)
    assert runs[0]["ranks"][0]["node"] != runs[1]["ranks"][0]["node"]
    stack.wait_for(lambda: not install.s3.keys, "the checkpoint to be deleted")
