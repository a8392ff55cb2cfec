"""Reports what goes wrong with the GPUs. The server decides what it means."""

import asyncio
import time
from collections.abc import Callable, Collection
from pathlib import Path

from gpuaas.agent.devices.source import Devices, Symptoms
from gpuaas.agent.files import load_for_boot, save_for_boot
from gpuaas.agent.waiting import first_of, in_thread
from gpuaas.protocol.node import GpuError

INTERVAL_S = 2
PATIENCE_S = 3  # how long a driver that hangs can hold up an `Exited`
QUIET_S = 60  # between reports of the same error. Another Xid is another error, so a flood of one hides none


class Health:
    def __init__(
        self,
        devices: Devices,
        state_dir: Path,
        report: Callable[[GpuError], None],
        now_s: Callable[[], float] = time.monotonic,
    ) -> None:
        self._devices = devices
        self._report = report
        self._now_s = now_s
        self._path = state_dir / "health.json"
        self._levels: dict[str, int] = load_for_boot(self._path)  # so that a restart neither repeats nor misses one
        self._reported_at_s: dict[GpuError, float] = {}
        self._hurry = asyncio.Event()
        self._looked = asyncio.Event()  # set by the next look that begins

    async def keep_watch(self) -> None:
        while True:
            looked, self._looked = self._looked, asyncio.Event()
            self._hurry.clear()
            self._take(await in_thread(self._devices.symptoms))
            looked.set()
            await first_of(self._hurry.wait(), timeout_s=INTERVAL_S)

    async def catch_up(self) -> None:
        """On return, all that had happened before the call is reported."""
        self._hurry.set()
        await first_of(self._looked.wait(), timeout_s=PATIENCE_S)

    def begin_anew(self, uuids: Collection[str]) -> None:
        """A new rank may be ended by an error that was just reported for another."""
        self._reported_at_s = {error: at_s for error, at_s in self._reported_at_s.items() if error.uuid not in uuids}

    def _take(self, symptoms: Symptoms) -> None:
        risen = [error for error, level in symptoms.levels.items() if level > self._levels.get(_key(error), 0)]
        now_s = self._now_s()
        for error in [*symptoms.events, *risen]:
            if error not in self._reported_at_s or now_s - self._reported_at_s[error] >= QUIET_S:
                self._reported_at_s[error] = now_s
                self._report(error)
        read = {_key(error): level for error, level in symptoms.levels.items()}
        levels = {key: level for key, level in (self._levels | read).items() if level}
        if levels != self._levels:
            save_for_boot(self._path, levels)
            self._levels = levels


def _key(error: GpuError) -> str:
    return f"{error.uuid} {error.kind}"
