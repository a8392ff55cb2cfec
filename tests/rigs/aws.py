"""AWS on loopback, for the real SDK: moto behind a layer that adds what it lacks, and that fails on request.

pytest_plugins = ["tests.rigs.aws"]

def test_something(cloud, aws):
    cloud.operator.post("operator/clouds", **ACCOUNT)
    aws.fail("RunInstances", "InsufficientInstanceCapacity", zone="us-east-1a")
    aws.time_out("RunInstances", "after")
    aws.ec2.stale_listings = True
    ...
    [machine] = aws.live
    cloud.join(inventory, token=machine.join_token)

A stack is pointed at it with `Stack(env=aws.environment)`.
"""

import json
import os
import threading
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from math import inf

import pytest

from tests.rigs import aws_ec2
from tests.rigs.aws_catalog import Catalog
from tests.rigs.aws_wire import Endpoint, Reply, refusal, xml

REGION = "us-east-1"
KEYS = {"access_key_id": "ACCOUNTKEY", "secret_access_key": "account-secret"}
SERVER_KEY_ID = "SERVERKEY"  # the server's own identity
ROLE_KEY_ID = "ROLEKEY"
ACCOUNT = {"id": "aws", "name": "AWS", "aws": {"regions": [REGION]}, "keys": KEYS}
_AMI_PARAMETER = "/aws/service/deeplearning/ami/x86_64/base-oss-nvidia-driver-gpu-ubuntu-24.04/latest/ami-id"
_DENIALS = {"ec2": "UnauthorizedOperation", "sts": "AccessDenied"}


@dataclass
class _Trouble:
    action: str
    where: dict
    times: float
    answer: Callable


class AwsRig:
    def __init__(self):
        self.ec2, self.catalog = aws_ec2.Ec2(), Catalog()
        self.calls = []
        self.denied = set()  # IAM's names, such as "ec2:CreateTags"
        self.parameters = {_AMI_PARAMETER: aws_ec2.AMI}
        self.external_id = None  # that roles insist on
        self._troubles, self._delayed, self._by_number = [], [], {}
        self._lock = threading.RLock()
        self.ec2.backend(REGION)  # now, and not while the SDK waits for its first answer
        self._endpoint = Endpoint(self._receive)
        self.environment = {
            "AWS_ENDPOINT_URL": self._endpoint.url,
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_ACCESS_KEY_ID": SERVER_KEY_ID,
            "AWS_SECRET_ACCESS_KEY": "server-secret",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "no_proxy": ",".join(filter(None, ["127.0.0.1", os.environ.get("no_proxy")])),
        }

    def close(self):
        self._endpoint.close()

    @property
    def machines(self):
        """All that there have been, oldest first."""
        return self.ec2.machines

    @property
    def live(self):
        return self.ec2.live

    def called(self, action):
        """Dry runs aside."""
        return [call for call in self.calls if call.action == action and not call.dry_run]

    def intercept(self, action, answer, *, times=1, **where):
        """`answer(call, proceed)` gives a `Reply`, or None for no answer. Dry runs are spared.

        The action "*" is any. A launch can be singled out by `zone`, `machine_type` and `spot`.
        """
        self._troubles.append(_Trouble(action, where, times, answer))

    def intercept_call(self, number, answer):
        """Of the calls to come, counted from 0, whatever its action is, and even a dry run."""
        self._by_number[len(self.calls) + number] = _Trouble("*", {}, 1, answer)

    def fail(self, action, code, *, times=inf, message="Refused by the rig.", **where):
        """As on AWS, a launch that has already made its machine is not refused for capacity or quota."""

        def answer(call, proceed):
            at_the_door = code in ("RequestLimitExceeded", "InternalError", "Unavailable", "AuthFailure")
            replay = call.action == "RunInstances" and not at_the_door and self.ec2.replay(call)
            return replay or refusal(call, code, message)

        self.intercept(action, answer, times=times, **where)

    def throttle(self, action, *, times=1):
        self.fail(action, "RequestLimitExceeded", times=times)

    def time_out(self, action, when, *, times=1, **where):
        """No answer comes, "before" the effect or "after" it. With "late", the effect waits for `catch_up`.

        The connection is closed at once, so that no test has to sit through the SDK's timeout.
        """

        def answer(call, proceed):
            {"before": lambda: None, "after": proceed, "late": lambda: self._delayed.append(proceed)}[when]()

        self.intercept(action, answer, times=times, **where)

    def recover(self):
        """Nothing more fails. What is unlisted or shutting down stays so until `catch_up`."""
        self._troubles.clear()
        self.ec2.stale_listings = self.ec2.slow_termination = False

    def catch_up(self):
        """Late requests take effect, every machine is listed, and those that were shutting down end."""
        with self._lock:
            while self._delayed:
                self._delayed.pop(0)()
            self.ec2.catch_up()

    def interrupt(self, machine):
        self.end(machine, "Server.SpotInstanceTermination")

    def end(self, machine, code="Client.InstanceInitiatedShutdown"):
        with self._lock:
            self.ec2.end(machine, code)

    def add_machine(self, tags, region=REGION):
        with self._lock:
            return self.ec2.add_machine(region, tags)

    def _receive(self, call):
        with self._lock:
            striking = (each for each in self._troubles if self._strikes(each, call))
            trouble = self._by_number.pop(len(self.calls), None) or next(striking, None)
            self.calls.append(call)
            if trouble:
                trouble.times -= 1
        return trouble.answer(call, lambda: self._answer(call)) if trouble else self._answer(call)

    def _strikes(self, trouble, call):
        if trouble.times < 1 or trouble.action not in ("*", call.action) or call.dry_run:
            return False
        return not trouble.where or trouble.where.items() <= self._launch_facts(call).items()

    def _launch_facts(self, call):
        spot = call.params.get("InstanceMarketOptions.MarketType") == "spot"
        return {"zone": self.ec2.zone_of(call), "machine_type": call.params.get("InstanceType"), "spot": spot}

    def _answer(self, call):
        tagging = ["ec2:CreateTags"] if call.values("TagSpecification") else []
        for permission in self.denied.intersection([call.permission, *tagging]):
            code = _DENIALS.get(call.service, "AccessDeniedException")
            return refusal(call, code, f"You are not authorized to perform: {permission}")
        if call.dry_run:
            return refusal(call, "DryRunOperation", "Request would have succeeded, but DryRun flag is set.")
        with self._lock:
            match call.action:
                case "RunInstances":
                    return self.ec2.replay(call) or self._underbid(call) or self.ec2.run_instances(call)
                case "TerminateInstances":
                    return self.ec2.terminate_instances(call)
                case "DescribeInstanceTypes" | "DescribeInstanceTypeOfferings":
                    return self.ec2.forward(call, self.catalog.narrow(call))
                case "DescribeSpotPriceHistory":
                    return self.catalog.spot_history(call)
                case "GetProducts":
                    return self.catalog.get_products(call)
                case "GetParameter":
                    value = self.parameters.get(call.params["Name"])
                    found = Reply(json.dumps({"Parameter": {"Value": value}}))
                    return found if value else refusal(call, "ParameterNotFound")
                case "GetCallerIdentity":
                    return _sts_reply(call, xml(Arn=f"arn:aws:iam::{aws_ec2.ACCOUNT}:user/{call.access_key_id}"))
                case "AssumeRole":
                    granted = xml(AccessKeyId=ROLE_KEY_ID, SecretAccessKey="role-secret", SessionToken="role-token")
                    trusted = call.params.get("ExternalId") == self.external_id
                    return _sts_reply(call, xml(Credentials=granted)) if trusted else refusal(call, "AccessDenied")
            return self.ec2.forward(call)

    def _underbid(self, call):
        facts, bid = self._launch_facts(call), call.params.get("InstanceMarketOptions.SpotOptions.MaxPrice")
        if bid and Decimal(bid).scaleb(6) < (self.catalog.spot_price(facts["machine_type"], facts["zone"]) or 0):
            return refusal(call, "SpotMaxPriceTooLow")
        return None


def _sts_reply(call, result):
    return Reply(xml(**{f"{call.action}Response": xml(**{f"{call.action}Result": result})}))


@pytest.fixture
def aws(monkeypatch):
    """An empty AWS account. In this process and its children, the SDK can reach nothing else."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    rig = AwsRig()
    for name, value in rig.environment.items():
        monkeypatch.setenv(name, value)
    yield rig
    rig.close()
