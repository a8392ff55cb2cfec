"""Keeps heartbeats going when the driver hangs, as it can on a failing GPU."""

import asyncio
from collections.abc import Sequence

from gpuaas.agent.devices.source import Devices, Readings, Use
from gpuaas.agent.waiting import in_thread
from gpuaas.protocol.node import GpuSample

PATIENCE_S = 1


class Sampler:
    def __init__(self, devices: Devices) -> None:
        self._devices = devices
        self._reading: asyncio.Future[Readings] | None = None
        self._uuids: list[str] = []

    async def sample(self, uses: Sequence[Use]) -> Readings:
        if self._reading is None:
            self._reading = in_thread(self._devices.sample, uses)
        await asyncio.wait([self._reading], timeout=PATIENCE_S)
        if not self._reading.done():
            unknown = [GpuSample(uuid=uuid, utilization_percent=None, memory_used_mib=None) for uuid in self._uuids]
            return Readings(unknown, [])
        readings, self._reading = self._reading.result(), None
        self._uuids = [sample.uuid for sample in readings.gpus]
        return readings
