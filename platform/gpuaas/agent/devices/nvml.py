"""Real GPUs, through NVIDIA's management library. It is imported late, so that a demo node never loads it."""

from collections.abc import Callable
from typing import Any

from gpuaas.agent.findings import Finding
from gpuaas.protocol.node import Gpu, GpuSample


class NvmlDevices:
    def __init__(self) -> None:
        self._handles: dict[str, Any] = {}

    def discover(self) -> tuple[list[Gpu], str, list[Finding]]:
        import pynvml

        try:
            pynvml.nvmlInit()
            driver_version = pynvml.nvmlSystemGetDriverVersion()
            count = pynvml.nvmlDeviceGetCount()
        except pynvml.NVMLError as error:
            advice = "Install the NVIDIA driver, or reboot if it was just upgraded, until `nvidia-smi` lists the GPUs."
            return [], "", [Finding("error", f"The NVIDIA driver does not answer ({error}). {advice}")]
        gpus, findings, handles = [], [], {}
        for index in range(min(count, 64)):
            try:
                handle = pynvml.nvmlDeviceGetHandleByIndex(index)
                gpu = Gpu(
                    uuid=pynvml.nvmlDeviceGetUUID(handle),
                    index=index,
                    model=pynvml.nvmlDeviceGetName(handle),
                    memory_mib=pynvml.nvmlDeviceGetMemoryInfo(handle).total >> 20,
                )
            except pynvml.NVMLError as error:
                advice = "Look for Xid errors in `dmesg`, then reboot."
                findings.append(Finding("warning", f"GPU {index} does not answer ({error}) and is left out. {advice}"))
                continue
            if _ask(handle, lambda device: pynvml.nvmlDeviceGetMigMode(device)[0]):
                advice = f"Run `nvidia-smi -i {index} -mig 0` to offer it whole."
                findings.append(Finding("warning", f"GPU {index} is in MIG mode and is left out. {advice}"))
                continue
            gpus.append(gpu)
            handles[gpu.uuid] = handle
        self._handles = handles
        if gpus:
            findings.append(Finding("ok", f"Driver {driver_version} lists {len(gpus)} usable GPU(s)."))
        else:
            findings.append(Finding("error", "The NVIDIA driver lists no usable GPU. See what `nvidia-smi` says."))
        return gpus, driver_version, findings

    def sample(self, busy_uuids: set[str]) -> list[GpuSample]:
        import pynvml

        return [
            GpuSample(
                uuid=uuid,
                utilization_percent=_ask(handle, lambda device: pynvml.nvmlDeviceGetUtilizationRates(device).gpu),
                memory_used_mib=_ask(handle, _used_mib),
                power_watts=_ask(handle, lambda device: pynvml.nvmlDeviceGetPowerUsage(device) / 1000),
                temperature_celsius=_ask(
                    handle, lambda device: pynvml.nvmlDeviceGetTemperature(device, pynvml.NVML_TEMPERATURE_GPU)
                ),
            )
            for uuid, handle in self._handles.items()
        ]


def _used_mib(handle: Any) -> float:
    """The first version of the call counts the driver's own reserve as used: 616 MiB of an idle H200."""
    import pynvml

    return int(pynvml.nvmlDeviceGetMemoryInfo(handle, pynvml.nvmlMemory_v2).used) >> 20


def _ask(handle: Any, question: Callable[[Any], float]) -> float | None:
    import pynvml

    try:
        return question(handle)
    except pynvml.NVMLError:
        return None
