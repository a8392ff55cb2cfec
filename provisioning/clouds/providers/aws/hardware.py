"""EC2's instance types that can be nodes."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING

from gpuaas.protocol.clouds import AwsSettings
from provisioning.clouds.providers.aws.clients import Clients
from provisioning.clouds.providers.aws.errors import calling

if TYPE_CHECKING:
    from mypy_boto3_ec2.type_defs import InstanceTypeInfoTypeDef

_GPU_FAMILIES = ["g*", "p*"]
# Most are "NVIDIA " and AWS's name. These are not.
_NVML_MODELS = {
    "A100": "NVIDIA A100-SXM4-{gib}GB",
    "H100": "NVIDIA H100 80GB HBM3",
    "K80": "Tesla K80",
    "M60": "Tesla M60",
    "T4": "Tesla T4",
    "V100": "Tesla V100-SXM2-{gib}GB",
}
_BEFORE_TURING = {"K520", "K80", "M60", "V100"}  # the default image's open driver cannot run them
_VISIBLE_MEMORY_PERCENT = 92  # the hypervisor and the kernel keep the rest, or a little less
# Guesses at the time from the launch to the join: a bigger machine has more to start, and bare metal tests itself.
_BOOT_S, _BOOT_S_PER_GPU, _METAL_BOOT_S = 180, 15, 900


@dataclass(frozen=True)
class Hardware:
    """Sizes are what is left after the agent's reserve."""

    name: str
    gpu_model: str
    gpu_memory_mib: int
    gpus: int
    cpu_milli: int
    memory_mib: int
    boot_s: int
    on_demand: bool
    spot: bool


def gpu_hardware(clients: Clients, settings: AwsSettings, region: str, name: str | None = None) -> dict[str, Hardware]:
    """All of the region's, or only the one named."""
    with calling("ec2:DescribeInstanceTypes"):
        paginator = clients.ec2(region).get_paginator("describe_instance_types")
        pages = paginator.paginate(Filters=[{"Name": "instance-type", "Values": [name] if name else _GPU_FAMILIES}])
        usable = [each for page in pages for each in page["InstanceTypes"] if _is_usable(each, settings)]
        return {each["InstanceType"]: _hardware(each) for each in usable}


def offerings(clients: Clients, region: str, names: Collection[str]) -> set[tuple[str, str]]:
    """Which of these types is sold in which zone."""
    if not names:
        return set()
    with calling("ec2:DescribeInstanceTypeOfferings"):
        paginator = clients.ec2(region).get_paginator("describe_instance_type_offerings")
        pages = paginator.paginate(
            LocationType="availability-zone", Filters=[{"Name": "instance-type", "Values": sorted(names)}]
        )
        return {(each["InstanceType"], each["Location"]) for page in pages for each in page["InstanceTypeOfferings"]}


def _is_usable(described: "InstanceTypeInfoTypeDef", settings: AwsSettings) -> bool:
    gpus = described.get("GpuInfo", {}).get("Gpus", [])
    return (
        "x86_64" in described["ProcessorInfo"]["SupportedArchitectures"]
        and len(gpus) == 1
        and gpus[0].get("Manufacturer") == "NVIDIA"
        and gpus[0].get("Count", 0) >= 1
        and gpus[0].get("GpuPartitionSize", 1) >= 1
        and (settings.ami_parameter is not None or gpus[0]["Name"] not in _BEFORE_TURING)
    )


def _hardware(described: "InstanceTypeInfoTypeDef") -> Hardware:
    [gpu] = described["GpuInfo"]["Gpus"]
    gpu_memory_mib = gpu["MemoryInfo"]["SizeInMiB"]
    cpu_milli = described["VCpuInfo"]["DefaultVCpus"] * 1000
    memory_mib = described["MemoryInfo"]["SizeInMiB"] * _VISIBLE_MEMORY_PERCENT // 100
    model = _NVML_MODELS.get(gpu["Name"], "NVIDIA {name}")
    return Hardware(
        name=described["InstanceType"],
        gpu_model=model.format(name=gpu["Name"], gib=round(gpu_memory_mib / 1024)),
        gpu_memory_mib=gpu_memory_mib,
        gpus=gpu["Count"],
        cpu_milli=cpu_milli - min(1000, cpu_milli // 10),
        memory_mib=memory_mib - min(8192, memory_mib // 10),
        boot_s=_METAL_BOOT_S if described.get("BareMetal") else _BOOT_S + _BOOT_S_PER_GPU * gpu["Count"],
        on_demand="on-demand" in described["SupportedUsageClasses"],
        spot="spot" in described["SupportedUsageClasses"],
    )
