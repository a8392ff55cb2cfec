"""The machines in a region that belong to this install."""

from typing import TYPE_CHECKING

from provisioning.clouds.providers.aws.clients import Clients
from provisioning.clouds.providers.aws.errors import calling
from provisioning.clouds.providers.aws.launching import INSTALL_TAG, RENTAL_TAG
from provisioning.clouds.providers.base import Machine, MachineState

if TYPE_CHECKING:
    from mypy_boto3_ec2.type_defs import InstanceTypeDef

_STATES = {"shutting-down": MachineState.ENDING, "terminated": MachineState.ENDED}
_TAKEN_BACK = {"Server.InsufficientInstanceCapacity", "Server.SpotInstanceShutdown", "Server.SpotInstanceTermination"}


def our_machines(clients: Clients, region: str, install_id: str) -> list[Machine]:
    with calling("ec2:DescribeInstances"):
        paginator = clients.ec2(region).get_paginator("describe_instances")
        pages = paginator.paginate(
            Filters=[{"Name": f"tag:{INSTALL_TAG}", "Values": [install_id]}], PaginationConfig={"PageSize": 500}
        )
        listed = [each for page in pages for reservation in page["Reservations"] for each in reservation["Instances"]]
        # Whatever is returned here may be ended as an orphan, so the filter alone is not trusted.
        return [_machine(each, region) for each in listed if _tag(each, INSTALL_TAG) == install_id]


def _machine(instance: "InstanceTypeDef", region: str) -> Machine:
    state = _STATES.get(instance["State"]["Name"], MachineState.ALIVE)
    reason = instance.get("StateReason", {}) if state != MachineState.ALIVE else {}
    return Machine(
        id=instance["InstanceId"],
        region=region,
        rental_id=_tag(instance, RENTAL_TAG),
        state=state,
        reason=reason.get("Message", ""),
        taken_back=reason.get("Code") in _TAKEN_BACK,
    )


def _tag(instance: "InstanceTypeDef", key: str) -> str:
    return next((tag.get("Value", "") for tag in instance.get("Tags", []) if tag["Key"] == key), "")
