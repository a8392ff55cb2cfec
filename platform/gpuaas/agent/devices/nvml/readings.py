"""How busy cards, slices and fractions are. What the driver does not say is None."""

import time
from collections.abc import Collection, Sequence
from statistics import fmean
from typing import Any

import pynvml

from gpuaas.agent.devices.nvml import mig
from gpuaas.agent.devices.nvml.calls import Handle, ask
from gpuaas.agent.devices.source import Use
from gpuaas.protocol.node import GpuSample, PartSample, Slice

PROCESS_WINDOW_S = 2  # the driver samples processes as seldom as once a second
_SLICE_METRICS = (pynvml.NVML_GPM_METRIC_GRAPHICS_UTIL, pynvml.NVML_GPM_METRIC_DRAM_BW_UTIL)


def sample_card(uuid: str, card: Handle) -> GpuSample:
    rates, milliwatts = ask(pynvml.nvmlDeviceGetUtilizationRates, card), ask(pynvml.nvmlDeviceGetPowerUsage, card)
    return GpuSample(
        uuid=uuid,
        utilization_percent=rates and rates.gpu,
        memory_used_mib=ask(_used_mib, card),
        power_watts=milliwatts and milliwatts / 1000,
        temperature_celsius=ask(pynvml.nvmlDeviceGetTemperature, card, pynvml.NVML_TEMPERATURE_GPU),
        bandwidth_percent=rates and rates.memory,
    )


def sample_fractions(card: Handle, uses: Sequence[Use]) -> list[PartSample]:
    """The driver books the work of MPS clients to their server, so it is known only that they are idle if all are."""
    # Without the version in its name, a function that the driver lacks raises something else than `NVMLError`.
    plain = ask(pynvml.nvmlDeviceGetComputeRunningProcesses_v3, card)
    clients = ask(pynvml.nvmlDeviceGetMPSComputeRunningProcesses_v3, card)
    recent = ask(_recent_samples, card)
    samples = []
    for use in uses:
        pids, under_mps = use.pids(), use.part is not None and use.part.kind == "mps"
        memory_mib = load = bandwidth = None
        if pids is not None and plain is not None and (clients is not None or not under_mps):
            sizes = {each.pid: each.usedGpuMemory for each in [*plain, *(clients or [])] if each.pid in pids}.values()
            memory_mib = None if None in sizes else sum(sizes) >> 20
        if pids is not None and recent is not None:
            own = [each for each in recent if each.pid in pids]
            if not under_mps or any(each.smUtil for each in own) or not any(each.smUtil for each in recent):
                load, bandwidth = _total(own, "smUtil"), _total(own, "memUtil")
        samples.append(
            PartSample(
                rank_id=use.rank_id, utilization_percent=load, memory_used_mib=memory_mib, bandwidth_percent=bandwidth
            )
        )
    return samples


class SliceMeter:
    """From Hopper on, two samples of a slice's performance counters tell how busy it was between them."""

    def __init__(self) -> None:
        self._counters: dict[str, Handle] = {}  # by rank

    def sample(self, rank_id: str, card: Handle, part: Slice) -> PartSample:
        instance = ask(mig.find, card, part)
        if not (info := instance and ask(pynvml.nvmlGpuInstanceGetInfo, instance)):
            return PartSample(rank_id=rank_id, utilization_percent=None, memory_used_mib=None)
        device = ask(mig.device_of, card, info.id)
        load, bandwidth = ask(self._since_last, rank_id, card, info.id) or (None, None)
        memory_mib = ask(_used_mib, device) if device else None
        return PartSample(
            rank_id=rank_id, utilization_percent=load, memory_used_mib=memory_mib, bandwidth_percent=bandwidth
        )

    def keep_only(self, rank_ids: Collection[str]) -> None:
        for rank_id in self._counters.keys() - set(rank_ids):
            ask(pynvml.nvmlGpmSampleFree, self._counters.pop(rank_id))

    def _since_last(self, rank_id: str, card: Handle, instance_id: int) -> list[float | None] | None:
        spare = pynvml.nvmlGpmSampleAlloc()
        try:
            latest = pynvml.nvmlGpmMigSampleGet(card, instance_id, spare)
            spare, self._counters[rank_id] = self._counters.get(rank_id), latest
            return _between(spare, latest) if spare else None
        finally:
            if spare:
                pynvml.nvmlGpmSampleFree(spare)


def _between(earlier: Handle, later: Handle) -> list[float | None]:
    request = pynvml.c_nvmlGpmMetricsGet_t(pynvml.NVML_GPM_METRICS_GET_VERSION, len(_SLICE_METRICS), earlier, later)
    for index, metric_id in enumerate(_SLICE_METRICS):
        request.metrics[index].metricId = metric_id
    metrics = pynvml.nvmlGpmMetricsGet(request).metrics[: len(_SLICE_METRICS)]
    return [min(100, round(each.value, 1)) if not each.nvmlReturn and each.value >= 0 else None for each in metrics]


def _used_mib(device: Handle) -> int:
    """The first version of the call counts the driver's own reserve as used: 616 MiB of an idle H200."""
    return int(pynvml.nvmlDeviceGetMemoryInfo(device, pynvml.nvmlMemory_v2).used) >> 20


def _recent_samples(card: Handle) -> list[Any]:
    try:
        return list(pynvml.nvmlDeviceGetProcessUtilization(card, int((time.time() - PROCESS_WINDOW_S) * 1e6)))
    except pynvml.NVMLError_NotFound:  # no process has run
        return []


def _total(samples: Sequence[Any], field: str) -> float:
    pids = {each.pid for each in samples}
    return min(100, sum(fmean(getattr(each, field) for each in samples if each.pid == pid) for pid in pids))
