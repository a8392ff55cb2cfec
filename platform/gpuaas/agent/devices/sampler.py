"""Keeps heartbeats going when the driver hangs, as it can on a failing GPU."""

import asyncio

from gpuaas.agent.devices.source import Devices
from gpuaas.agent.waiting import in_thread
from gpuaas.protocol.node import GpuSample

PATIENCE_S = 1


class Sampler:
    def __init__(self, devices: Devices) -> None:
        self._devices = devices
        self._reading: asyncio.Future[list[GpuSample]] | None = None
        self._uuids: list[str] = []

    async def sample(self, busy_uuids: set[str]) -> list[GpuSample]:
        if self._reading is None:
            self._reading = in_thread(self._devices.sample, busy_uuids)
        await asyncio.wait([self._reading], timeout=PATIENCE_S)
        if not self._reading.done():
            return [GpuSample(uuid=uuid, utilization_percent=None, memory_used_mib=None) for uuid in self._uuids]
        samples, self._reading = self._reading.result(), None
        self._uuids = [sample.uuid for sample in samples]
        return samples
