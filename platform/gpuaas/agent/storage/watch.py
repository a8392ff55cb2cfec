"""Measures a rank's volumes, and holds those that have no quota to their size."""

import asyncio
import json
import logging
import time
from collections.abc import Callable
from contextlib import suppress

from gpuaas.agent.errors import AgentError
from gpuaas.agent.files import save_json
from gpuaas.agent.journal import Journal
from gpuaas.agent.shim.folder import RankFolder
from gpuaas.agent.storage.base import Storage
from gpuaas.agent.waiting import first_of, in_thread
from gpuaas.protocol.node import VolumeMeasured, VolumeUse

logger = logging.getLogger(__name__)

FIRST_PAUSE_S, LONGEST_PAUSE_S = 0.5, 10
MEASURING_SHARE = 0.02  # of the time; measuring a shared volume walks every file on the file server
PATIENCE_S = 10  # how long measuring may hold up a start, or an `Exited`


class VolumeWatch:
    def __init__(self, rank_id: str, folder: RankFolder, storage: Storage, journal: Journal) -> None:
        self.uses: dict[str, VolumeUse] = {}  # by volume id
        self._rank_id = rank_id
        self._folder = folder
        self._storage = storage
        self._journal = journal
        self._used_mib: dict[str, int] = {}
        self._least_mib: dict[str, int] = {}
        with suppress(FileNotFoundError):
            self.update(list(map(VolumeUse.model_validate, json.loads(folder.volumes.read_text()))))

    def update(self, uses: list[VolumeUse]) -> None:
        self.uses = {use.volume.id: use for use in uses}

    async def begin(self) -> None:
        """The volumes are attached, and none of the tenant's code is running yet."""
        if self.uses:
            self._folder.path.mkdir(parents=True, exist_ok=True)
            save_json(self._folder.volumes, [use.model_dump() for use in self.uses.values()])
            await self.measure_all()

    async def measure_all(self) -> None:
        await first_of(asyncio.gather(*map(self._measure, self.uses)), timeout_s=PATIENCE_S)

    async def keep_watch(self, stop: Callable[[str], None]) -> None:
        """Each volume has its own pace, so that a file server that hangs hides no other."""
        await asyncio.gather(*(self._watch(volume_id, stop) for volume_id in self.uses), asyncio.Event().wait())

    async def _watch(self, volume_id: str, stop: Callable[[str], None]) -> None:
        pause_s, size_mib = FIRST_PAUSE_S, 0
        while True:
            await asyncio.sleep(pause_s)
            if (use := self.uses.get(volume_id)) is None:
                return
            if use.size_mib > size_mib:
                size_mib = use.size_mib
                await self._grow(use)
            began_s = time.monotonic()
            await self._measure(volume_id)
            # One that was too full from the start may be used, or nothing could ever empty it.
            size_now_mib = self.uses.get(volume_id, use).size_mib
            if self._used_mib.get(volume_id, 0) > max(size_now_mib, self._least_mib.get(volume_id, 0)):
                stop(
                    f"The volume {use.name} grew past its size of {size_now_mib:,} MiB, so the workload was stopped. "
                    "Delete files on it, or make it larger."
                )
            pause_s = max(min(pause_s * 2, LONGEST_PAUSE_S), (time.monotonic() - began_s) / MEASURING_SHARE)

    async def _grow(self, use: VolumeUse) -> None:
        try:
            await in_thread(self._storage.grow, use)
        except (AgentError, OSError) as error:
            logger.warning("The volume %s has not grown yet: %s", use.volume.id, error)

    async def _measure(self, volume_id: str) -> None:
        try:
            used_mib = await in_thread(self._storage.used_mib, self._rank_id, self.uses[volume_id].volume)
        except (AgentError, OSError) as error:
            logger.warning("Could not measure the volume %s: %s", volume_id, error)
            return
        if used_mib != self._used_mib.get(volume_id):
            self._journal.report(VolumeMeasured(volume_id=volume_id, used_mib=min(used_mib, 2**31 - 1)))
        self._used_mib[volume_id] = used_mib
        self._least_mib[volume_id] = min(used_mib, self._least_mib.get(volume_id, used_mib))
