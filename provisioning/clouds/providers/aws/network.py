"""Where in a region an account's machines can go."""

from dataclasses import dataclass

from gpuaas.protocol.clouds import AwsSettings
from gpuaas.protocol.node import RANKS_PORT
from provisioning.clouds.providers.aws.clients import Clients
from provisioning.clouds.providers.aws.errors import calling


@dataclass(frozen=True)
class Subnet:
    id: str
    zone: str
    vpc: str
    free_addresses: int
    public_addresses: bool


@dataclass(frozen=True)
class Place:
    subnet: str
    security_groups: list[str]  # none means the VPC's default group


def subnets(clients: Clients, settings: AwsSettings, region: str) -> list[Subnet]:
    """By filter, since the settings name other regions' subnets too, and asking for those by id is an error."""
    name, values = ("subnet-id", settings.subnets) if settings.subnets else ("default-for-az", ["true"])
    with calling("ec2:DescribeSubnets"):
        pages = (
            clients.ec2(region).get_paginator("describe_subnets").paginate(Filters=[{"Name": name, "Values": values}])
        )
        return [
            Subnet(
                id=each["SubnetId"],
                zone=each["AvailabilityZone"],
                vpc=each["VpcId"],
                free_addresses=each["AvailableIpAddressCount"],
                public_addresses=each.get("MapPublicIpOnLaunch", False),
            )
            for page in pages
            for each in page["Subnets"]
            if each["State"] == "available"
        ]


def security_groups(clients: Clients, settings: AwsSettings, region: str) -> dict[str, str]:
    """The VPC of each group of the settings that is in this region."""
    if not settings.security_groups:
        return {}
    with calling("ec2:DescribeSecurityGroups"):
        paginator = clients.ec2(region).get_paginator("describe_security_groups")
        pages = paginator.paginate(Filters=[{"Name": "group-id", "Values": settings.security_groups}])
        return {each["GroupId"]: each["VpcId"] for page in pages for each in page["SecurityGroups"]}


def lets_ranks_in(clients: Clients, region: str, vpc: str, place: Place) -> bool:
    """Whether a rule opens the ranks' port to the place's own groups, or to some range of addresses."""
    name, values = ("group-id", place.security_groups) if place.security_groups else ("group-name", ["default"])
    with calling("ec2:DescribeSecurityGroups"):
        groups = clients.ec2(region).describe_security_groups(
            Filters=[{"Name": "vpc-id", "Values": [vpc]}, {"Name": name, "Values": values}]
        )["SecurityGroups"]
    own = {group["GroupId"] for group in groups}
    return any(
        rule.get("IpRanges") or own & {pair["GroupId"] for pair in rule.get("UserIdGroupPairs", [])}
        for group in groups
        for rule in group["IpPermissions"]
        if rule["IpProtocol"] == "-1"
        or (rule["IpProtocol"] == "udp" and rule["FromPort"] <= RANKS_PORT <= rule["ToPort"])
    )


def choose_places(settings: AwsSettings, found: list[Subnet], groups: dict[str, str]) -> dict[str, Place]:
    """By zone, the roomiest subnet. If groups are named, one whose VPC has none of them is not used."""
    chosen = {}
    for subnet in sorted(found, key=lambda each: (each.free_addresses, each.id)):
        own_groups = sorted(group for group, vpc in groups.items() if vpc == subnet.vpc)
        if own_groups or not settings.security_groups:
            chosen[subnet.zone] = Place(subnet.id, own_groups)
    return chosen


def places(clients: Clients, settings: AwsSettings, region: str) -> dict[str, Place]:
    return choose_places(settings, subnets(clients, settings, region), security_groups(clients, settings, region))
