"""The demo's simulated cloud. Its machines are real agents on this machine, with simulated GPUs."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from django.conf import settings

from gpuaas.protocol.demo_cloud import BOOT_S, Build, Slot
from provisioning.clouds.providers.base import Finding, LaunchOrder, Machine, MachineState, MachineType

REGION = "sim"
GPU_MODEL, GPU_MEMORY_MIB = "NVIDIA L40S", 46068
CPUS, MEMORY_GIB, DISK_GIB = 12, 120, 200  # for each GPU
_GPUS = {"sim.small": 1, "sim.large": 4}
_ON_DEMAND_MICROS = {"sim.small": 1_100_000, "sim.large": 4_000_000}
_SPOT_PERCENT = {"sim-a": 35, "sim-b": 40}  # of the price on demand


class Demo:
    def __init__(self) -> None:
        self._root = settings.DATA_DIR / "cloud"

    def check(self) -> list[Finding]:
        return [Finding("Simulated cloud", True, "It starts agents on this machine, and costs nothing.")]

    def machine_types(self) -> list[MachineType]:
        return [
            MachineType(
                name=name,
                region=REGION,
                zone=zone,
                spot=spot,
                gpu_model=GPU_MODEL,
                gpu_memory_mib=GPU_MEMORY_MIB,
                gpus=gpus,
                cpu_milli=gpus * CPUS * 1000,
                memory_mib=gpus * MEMORY_GIB * 1024,
                disk_mib=gpus * DISK_GIB * 1024,
                micros_per_hour=_ON_DEMAND_MICROS[name] * (percent if spot else 100) // 100,
                currency=settings.CURRENCY,
                boot_s=BOOT_S + 3,
            )
            for name, gpus in _GPUS.items()
            for zone, percent in _SPOT_PERCENT.items()
            for spot in (False, True)
        ]

    def prepare(self, order: LaunchOrder) -> dict[str, Any]:
        gpus = _GPUS[order.machine_type]
        args = [
            "--runtime=process",
            f"--simulate={gpus}x{GPU_MODEL}:{GPU_MEMORY_MIB}",
            f"--cpus={gpus * CPUS}",
            f"--memory-gib={gpus * MEMORY_GIB}",
            f"--disk-gib={gpus * DISK_GIB}",
            f"--shutdown-after-s={order.shutdown_after_s}",
        ]
        return {"id": order.rental_id, "build": asdict(Build(order.join_token, order.spot, args))}

    def launch(self, request: Mapping[str, Any]) -> str:
        Slot(self._root / request["id"]).create(Build(**request["build"]))
        return str(request["id"])

    def machines(self, region: str) -> list[Machine]:
        return [
            Machine(slot.folder.name, REGION, slot.folder.name, _state(slot), taken_back=slot.has("noticed"))
            for slot in Slot.all_in(self._root)
        ]

    def terminate(self, region: str, machine_id: str) -> None:
        Slot(self._root / machine_id).mark("ending")

    def interrupt(self, machine_id: str) -> None:
        """As the spot market would: a notice now, and the end soon after."""
        Slot(self._root / machine_id).mark("noticed")


def _state(slot: Slot) -> MachineState:
    return (
        MachineState.ENDED if slot.has("ended") else MachineState.ENDING if slot.has("ending") else MachineState.ALIVE
    )
