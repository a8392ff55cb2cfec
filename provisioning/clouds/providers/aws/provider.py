"""Amazon EC2."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from django.conf import settings as server_settings

from gpuaas.protocol.clouds import AwsKeys, AwsSettings
from provisioning.clouds.providers.aws import hardware, launching, network, prices
from provisioning.clouds.providers.aws.clients import Clients
from provisioning.clouds.providers.aws.dry_run import DryRun
from provisioning.clouds.providers.aws.errors import calling
from provisioning.clouds.providers.aws.inventory import our_machines
from provisioning.clouds.providers.aws.reachability import is_out_of_reach, judge_address
from provisioning.clouds.providers.base import CloudError, Fault, Finding, LaunchOrder, Machine, MachineType


class Aws:
    def __init__(self, settings: AwsSettings, keys: AwsKeys | None, *, install_id: str) -> None:
        self._settings, self._install_id = settings, install_id
        # A rental's calls are sent once. If the SDK repeated a launch that got no answer, and the repeat were
        # throttled, the caller would hear that nothing had happened while a machine booted.
        self._clients = Clients(settings, keys, attempts=1)
        self._retrying_clients = Clients(settings, keys, attempts=2)

    def check(self) -> list[Finding]:
        return DryRun(self._retrying_clients, self._settings, self._install_id).findings()

    def machine_types(self) -> list[MachineType]:
        return [each for region in dict.fromkeys(self._settings.regions) for each in self._machine_types_in(region)]

    def prepare(self, order: LaunchOrder) -> dict[str, Any]:
        clients, settings, region = self._clients, self._settings, order.region
        with calling("ec2:RunInstances"):
            if is_out_of_reach(server_settings.PUBLIC_URL, clients.ec2(region).meta.endpoint_url):
                raise CloudError(Fault.SETUP, judge_address(server_settings.PUBLIC_URL).detail)
        place = network.places(clients, settings, region).get(order.zone)
        if place is None:
            raise CloudError(Fault.SETUP, f"The account has no usable subnet in {order.zone}. Check the account.")
        machine = hardware.gpu_hardware(clients, settings, region, order.machine_type).get(order.machine_type)
        if machine is None:
            raise CloudError(Fault.CAPACITY, f"{region} does not sell {order.machine_type}.")
        image = launching.describe_image(clients, region, launching.image_id(clients, settings, region))
        disk_gib = machine.gpus * settings.disk_gib_per_gpu
        parameters = launching.launch_parameters(
            order, install_id=self._install_id, image=image, place=place, disk_gib=disk_gib
        )
        return {"region": region, "parameters": parameters}

    def launch(self, request: Mapping[str, Any]) -> str:
        with calling("ec2:RunInstances"):
            for instance in self._clients.ec2(request["region"]).run_instances(**request["parameters"])["Instances"]:
                return instance["InstanceId"]
        raise CloudError(Fault.UNKNOWN, "AWS answered ec2:RunInstances without naming a machine.")

    def machines(self, region: str) -> list[Machine]:
        return our_machines(self._clients, region, self._install_id)

    def terminate(self, region: str, machine_id: str) -> None:
        with calling("ec2:TerminateInstances", harmless="InvalidInstanceID.NotFound"):
            self._clients.ec2(region).terminate_instances(InstanceIds=[machine_id])

    def _machine_types_in(self, region: str) -> list[MachineType]:
        clients = self._retrying_clients
        places = network.places(clients, self._settings, region)
        types = hardware.gpu_hardware(clients, self._settings, region)
        sold = sorted(hardware.offerings(clients, region, types))
        on_demand_prices, spot_prices = {}, {}
        with suppress(CloudError):
            on_demand_prices = prices.on_demand_prices(clients, region)
        with suppress(CloudError):
            spot_prices = prices.spot_prices(clients, region, types)
        return [
            MachineType(
                name=name,
                region=region,
                zone=zone,
                spot=spot,
                gpu_model=types[name].gpu_model,
                gpu_memory_mib=types[name].gpu_memory_mib,
                gpus=types[name].gpus,
                cpu_milli=types[name].cpu_milli,
                memory_mib=types[name].memory_mib,
                disk_mib=types[name].gpus * self._settings.disk_gib_per_gpu * 1024,
                micros_per_hour=spot_prices.get((name, zone)) if spot else on_demand_prices.get(name),
                currency=prices.currency(region),
                boot_s=types[name].boot_s,
            )
            for name, zone in sold
            for spot in (False, True)
            if zone in places and (types[name].spot if spot else types[name].on_demand)
        ]
