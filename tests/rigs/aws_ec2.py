"""moto's EC2, with the behaviour that it lacks: client tokens, late listings, slow ends and interruptions."""

import os
from base64 import b64decode
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from typing import Any
from unittest import mock
from urllib.parse import urlencode

from tests.rigs.aws_wire import Reply, refusal

ACCOUNT = "123456789012"
AMI = "ami-0123456789abcdef0"
_NO_STOCK_IMAGES = {"MOTO_EC2_LOAD_DEFAULT_AMIS": "false"}  # they take seconds to load


@dataclass
class Machine:
    id: str
    region: str
    zone: str
    machine_type: str
    spot: bool
    tags: dict
    user_data: str = field(default="", repr=False)
    params: dict = field(default_factory=dict, repr=False)  # of its RunInstances
    instance: Any = field(default=None, repr=False)

    @property
    def state(self):
        return self.instance.state

    @property
    def rental_id(self):
        return self.tags.get("gpuaas:rental")

    @property
    def join_token(self):
        return self.user_data.partition("--token=")[2].split()[0]


@cache
def _moto():
    """Imported late, since that takes seconds."""
    with mock.patch.dict(os.environ, _NO_STOCK_IMAGES):
        from moto.ec2 import ec2_backends
        from moto.moto_server.werkzeug_app import create_backend_app

        client = create_backend_app("ec2").test_client()
        # moto loads more at its first answer, which on a busy machine could outlast the SDK's patience.
        client.post("/", data={"Action": "DescribeSubnets", "Version": "2016-11-15"})
        for module in ("moto.autoscaling", "moto.elbv2"):
            import_module(module)
        return ec2_backends[ACCOUNT], client


class Ec2:
    def __init__(self):
        self.machines = []  # all that there have been, oldest first
        self.stale_listings = False  # while it is on, new machines are unknown to every call but RunInstances
        self.slow_termination = False  # while it is on, machines stay shutting-down
        self._launches = {}
        self._unlisted = []
        self._regions = {}

    def backend(self, region):
        """moto's own model of a region, which starts with a default VPC and one image."""
        if region not in self._regions:
            backends, _ = _moto()
            from moto.ec2.models.amis import Ami

            with mock.patch.dict(os.environ, _NO_STOCK_IMAGES):
                backends[region].reset()
            backend = self._regions[region] = backends[region]
            backend.amis[AMI] = Ami(backend, AMI, architecture="x86_64", public=True, region_name=f"{region}a")
        return self._regions[region]

    def forward(self, call, params=None):
        self.backend(call.region)
        response = _moto()[1].post("/", data=urlencode(params or call.params), headers=call.headers)
        return Reply(response.text, response.status_code)

    def zone_of(self, call):
        subnets = self.backend(call.region).describe_subnets()
        return next((each.availability_zone for each in subnets if each.id == call.params.get("SubnetId")), None)

    def replay(self, call):
        """The answer to a launch whose token has been used in its zone, else None."""
        if earlier := self._launches.get((self.zone_of(call), call.params["ClientToken"])):
            params, reply = earlier
            return reply if params == call.params else refusal(call, "IdempotentParameterMismatch")
        return None

    def run_instances(self, call):
        user_data = b64decode(call.params.get("UserData", ""))
        if len(user_data) > 16 * 1024:
            return refusal(call, "InvalidParameterValue", "User data is limited to 16384 bytes")
        reply = self.forward(call)
        if reply.status == 200:
            self._launches[self.zone_of(call), call.params["ClientToken"]] = call.params, reply
            self._record(call.region, user_data=user_data.decode(), params=call.params)
        return reply

    def terminate_instances(self, call):
        listed = {each.instances[0].id for each in self.backend(call.region).reservations.values()}
        named = [each for each in self.machines if each.id in listed and each.id in call.values("InstanceId")]
        if named and all(each.state in ("shutting-down", "terminated") for each in named):
            # moto would end them again, and forget why they had ended.
            return Reply("<TerminateInstancesResponse><instancesSet/></TerminateInstancesResponse>")
        reply = self.forward(call)
        for machine in named if self.slow_termination else []:
            machine.instance._state.name, machine.instance._state.code = "shutting-down", 32
        return reply

    @property
    def live(self):
        """The machines that have not ended, listed or not."""
        return [each for each in self.machines if each.state != "terminated"]

    def add_machine(self, region, tags):
        """One that somebody else launched."""
        self.backend(region).run_instances(
            AMI, 1, None, [], instance_type="g6.xlarge", is_instance_type_default=False, region_name=region,
            tags={"instance": tags},
        )  # fmt: skip
        return self._record(region)

    def end(self, machine, code):
        machine.instance.terminate()
        machine.instance.state_reason.code, machine.instance.state_reason.message = code, f"{code}: it ended"

    def catch_up(self):
        """Lists the machines that were unknown, and ends those that were shutting down."""
        for backend, reservation in self._unlisted:
            backend.reservations[reservation.id] = reservation
        self._unlisted.clear()
        for machine in self.machines:
            if machine.state == "shutting-down":
                machine.instance._state.name, machine.instance._state.code = "terminated", 48

    def forget_ended(self):
        for backend in self._regions.values():
            for reservation in list(backend.reservations.values()):
                if reservation.instances[0].state == "terminated":
                    del backend.reservations[reservation.id]

    def _record(self, region, **details):
        backend = self.backend(region)
        reservation = list(backend.reservations.values())[-1]
        [instance] = reservation.instances
        tags = {tag["key"]: tag["value"] for tag in instance.get_tags()}
        spot = details.get("params", {}).get("InstanceMarketOptions.MarketType") == "spot"
        zone = instance.availability_zone
        machine = Machine(instance.id, region, zone, instance.instance_type, spot, tags, instance=instance, **details)
        self.machines.append(machine)
        if self.stale_listings:
            self._unlisted.append((backend, backend.reservations.pop(reservation.id)))
        return machine
