"""Tries every call that renting needs, and rents nothing."""

from collections.abc import Iterator
from contextlib import contextmanager
from uuid import uuid4

from django.conf import settings as server_settings

from gpuaas.protocol.clouds import AwsSettings
from gpuaas.protocol.node import RANKS_PORT
from provisioning.clouds.providers.aws import hardware, launching, network, prices
from provisioning.clouds.providers.aws.clients import Clients
from provisioning.clouds.providers.aws.errors import calling
from provisioning.clouds.providers.aws.inventory import our_machines
from provisioning.clouds.providers.aws.reachability import judge_address
from provisioning.clouds.providers.base import CloudError, Finding, LaunchOrder, MachineState

_WOULD_SUCCEED = "DryRunOperation"


class DryRun:
    def __init__(self, clients: Clients, settings: AwsSettings, install_id: str) -> None:
        self._clients, self._settings, self._install_id = clients, settings, install_id
        self._findings = [judge_address(server_settings.PUBLIC_URL)]
        self._seen: set[str] = set()  # subnets and security groups
        self._regions_seen = 0

    def findings(self) -> list[Finding]:
        if self._try_identity():
            for region in self._settings.regions:
                self._try_region(region)
            self._note_unknown_names()
        return self._findings

    @contextmanager
    def _trying(self, subject: str) -> Iterator[None]:
        self._subject = subject
        try:
            yield
        except CloudError as error:
            self._note(False, error.detail)

    def _note(self, ok: bool, detail: str) -> None:
        self._findings.append(Finding(self._subject, ok, detail))

    def _try_identity(self) -> bool:
        with self._trying("Identity"), calling("sts:GetCallerIdentity"):
            arn = self._clients.sts().get_caller_identity()["Arn"]
            self._note(True, f"Acting as {arn}. Machines are tagged {launching.INSTALL_TAG}={self._install_id}.")
        return self._findings[-1].ok

    def _try_region(self, region: str) -> None:
        places = self._try_network(region)
        types, sold = self._try_hardware(region)
        self._try_prices(region, types)
        image = self._try_image(region)
        for market in ("on-demand", "spot"):
            with self._trying(f"{region}: {market} launch"):
                fit = [
                    (types[name].gpus, name, zone)
                    for name, zone in sold
                    if zone in places and (types[name].spot if market == "spot" else types[name].on_demand)
                ]
                if image and fit:
                    gpus, name, zone = min(fit)
                    order = LaunchOrder(f"check_{uuid4().hex}", name, region, zone, market == "spot", None, "none", 60)
                    self._try_launch(order, gpus, image, places[zone])
                else:
                    self._note(False, "Not tried: it needs an image, and a subnet in a zone that sells GPU machines.")
        self._try_ending(region)

    def _try_network(self, region: str) -> dict[str, network.Place]:
        with self._trying(f"{region}: network"):
            subnets = network.subnets(self._clients, self._settings, region)
            groups = network.security_groups(self._clients, self._settings, region)
            self._seen |= {subnet.id for subnet in subnets} | set(groups)
            self._regions_seen += 1
            places = network.choose_places(self._settings, subnets, groups)
            unguarded = [
                each.id for each in subnets if self._settings.security_groups and each.vpc not in groups.values()
            ]
            if not subnets:
                lack = "None of the account's subnets is" if self._settings.subnets else "No default subnet is"
                self._note(False, f"{lack} in {region}. Name one there, or drop the region.")
            elif unguarded:
                self._note(False, f"None of the security groups is in the VPC of {_listed(unguarded)}. Name one.")
            else:
                private = [subnet.id for subnet in subnets if not subnet.public_addresses]
                caveat = f" Machines in {_listed(private)} get no public address, so they need NAT." if private else ""
                caveat += self._judge_groups(region, subnets, places)
                self._note(True, f"Subnets in {_listed(list(places))}.{caveat}")
            return places
        return {}

    def _judge_groups(self, region: str, subnets: list[network.Subnet], places: dict[str, network.Place]) -> str:
        """It is no fault: work on one node needs no inbound rule."""
        vpcs = {subnet.id: subnet.vpc for subnet in subnets}
        by_vpc = {vpcs[place.subnet]: place for place in places.values()}
        closed = [vpc for vpc, place in by_vpc.items() if not network.lets_ranks_in(self._clients, region, vpc, place)]
        advice = f"let their security group accept UDP port {RANKS_PORT} from itself"
        return f" For jobs on several nodes in {_listed(closed)}, {advice}." if closed else ""

    def _try_hardware(self, region: str) -> tuple[dict[str, hardware.Hardware], set[tuple[str, str]]]:
        types, sold = {}, set()
        with self._trying(f"{region}: machine types"):
            types = hardware.gpu_hardware(self._clients, self._settings, region)
            self._note(bool(types), f"{len(types)} machine types have whole NVIDIA GPUs.")
        with self._trying(f"{region}: zones"):
            sold = hardware.offerings(self._clients, region, types)
            self._note(bool(sold), f"{len({zone for _, zone in sold})} zones sell GPU machines.")
        return types, sold

    def _try_prices(self, region: str, types: dict[str, hardware.Hardware]) -> None:
        with self._trying(f"{region}: on-demand prices"):
            self._note_priced(set(prices.on_demand_prices(self._clients, region)), types)
        with self._trying(f"{region}: spot prices"):
            self._note_priced({name for name, _ in prices.spot_prices(self._clients, region, types)}, types)

    def _note_priced(self, names: set[str], types: dict[str, hardware.Hardware]) -> None:
        priced = len(names & set(types))
        advice = " The others are rented only once you set a price." if priced < len(types) else ""
        self._note(priced > 0, f"{priced} of {len(types)} machine types have a price.{advice}")

    def _try_image(self, region: str) -> launching.Image | None:
        with self._trying(f"{region}: image"):
            ami = launching.image_id(self._clients, self._settings, region)
            image = launching.describe_image(self._clients, region, ami)
            self._note(True, f"Nodes boot {ami}.")
            return image
        return None

    def _try_launch(self, order: LaunchOrder, gpus: int, image: launching.Image, place: network.Place) -> None:
        disk_gib = gpus * self._settings.disk_gib_per_gpu
        parameters = launching.launch_parameters(
            order, install_id=self._install_id, image=image, place=place, disk_gib=disk_gib
        )
        with calling("ec2:RunInstances with ec2:CreateTags", harmless=_WOULD_SUCCEED):
            self._clients.ec2(order.region).run_instances(**parameters, DryRun=True)
        self._note(True, f"A {order.machine_type} may be launched in {order.zone}. Quotas are not tried by a dry run.")

    def _try_ending(self, region: str) -> None:
        with self._trying(f"{region}: ending machines"):
            machines = our_machines(self._clients, region, self._install_id)
            if alive := [machine.id for machine in machines if machine.state == MachineState.ALIVE]:
                with calling("ec2:TerminateInstances", harmless=_WOULD_SUCCEED):
                    self._clients.ec2(region).terminate_instances(InstanceIds=alive[:1], DryRun=True)
                self._note(True, "This install's machines can be listed and ended.")
            else:
                self._note(
                    True, "Machines can be listed. ec2:TerminateInstances can be tried only while one is rented."
                )

    def _note_unknown_names(self) -> None:
        unknown = {*self._settings.subnets, *self._settings.security_groups} - self._seen
        if unknown and self._regions_seen == len(self._settings.regions):
            detail = f"Not found in any of the account's regions: {_listed(list(unknown))}."
            self._findings.append(Finding("Subnets and security groups", False, detail))


def _listed(names: list[str]) -> str:
    return ", ".join(sorted(names))
