"""Decides when one rank's checkpoint folder is fit to be saved, and saves it."""

import asyncio
import json
import logging
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from pathlib import Path

from gpuaas.agent import clock
from gpuaas.agent.checkpoints.folder import Entry, Unsettled, fingerprint, look
from gpuaas.agent.checkpoints.remote import NotWanted, Remote
from gpuaas.agent.checkpoints.uploading import upload
from gpuaas.agent.errors import AgentError
from gpuaas.agent.files import save_json
from gpuaas.agent.shim.folder import RankFolder
from gpuaas.agent.waiting import first_of, in_thread
from gpuaas.protocol.node import Checkpointing

logger = logging.getLogger(__name__)

SETTLE_S = 0.1  # longer than a tick of the clock that stamps files, so that no later write can go unseen
UNSETTLED_PAUSES_S = (0.3, 0.7, 2, 5, 10, 20, 30)  # time for a job to finish writing a large checkpoint
LOOK_TIMEOUT_S = 1  # the most that SIGTERM is held up
EXIT_MARGIN_MS = 5000  # before the machine goes, for `Exited` to get out and end the bill

_MAY_BE_TORN = "The job may have ended in mid-write. To have a last save, exit with code 0 in the grace period."


class Saver:
    def __init__(
        self, root: Path, terms: Checkpointing, folder: RankFolder, remote: Remote, complain: Callable[[str], None]
    ) -> None:
        self.terms = terms
        self._root = root
        self._folder = folder
        self._remote = remote
        self._complain = complain
        self._saved = ""  # the fingerprint of what the server has
        self._failing = False
        self._rest_s = 0.0  # that the last save's size calls for
        self._due = asyncio.Event()
        self._over = asyncio.Event()  # no more periodic saves
        self._out_of_time = asyncio.Event()
        self._before_stop: str | None = None  # empty: the folder was not fit to be saved
        with suppress(FileNotFoundError, ValueError):
            self._before_stop = json.loads(folder.before_stop.read_text())
            self._over.set()

    @property
    def ready_for_stop(self) -> bool:
        return self._before_stop is not None

    async def note_restored(self) -> None:
        self._saved = await self._fingerprint()

    async def prepare_for_stop(self) -> None:
        """Once a signal has closed the job's files, nothing tells which of them it was writing."""
        if self.ready_for_stop:
            return
        self._over.set()
        looking = asyncio.ensure_future(self._fingerprint())
        in_time = await first_of(looking, timeout_s=LOOK_TIMEOUT_S)
        self._before_stop = looking.result() if in_time and self._is_untouched() else ""
        with suppress(OSError):
            save_json(self._folder.before_stop, self._before_stop, durable=False)

    def take_notice(self, within_ms: int | None) -> None:
        """Saves at once: the save after the stop may come too late, or find the folder half written."""
        self._due.set()
        if within_ms is not None:
            self.give_up_in(within_ms - min(EXIT_MARGIN_MS, within_ms // 4))

    def give_up_in(self, within_ms: int) -> None:
        asyncio.get_running_loop().call_later(within_ms / 1000, self._out_of_time.set)

    async def save_periodically(self) -> None:
        """Returns after the stop or the end, once the upload that was under way is done."""
        while True:
            await first_of(self._due.wait(), self._over.wait(), timeout_s=max(self.terms.every_s, self._rest_s))
            if self._over.is_set():
                return
            self._due.clear()
            await self._attempt(self._save_once_settled())

    async def finish(self, periodic: Awaitable[None], *, kill_at_ms: int | None) -> bool:
        """After the rank's end. False if it may have left the folder half written."""
        self._over.set()
        status = self._folder.status()
        ended_well = status is not None and status.exit_code == 0
        present = await self._fingerprint()
        whole = ended_well or bool(present and present in (self._before_stop, self._saved))
        if self.ready_for_stop or kill_at_ms is not None or (self.terms.has_peers and ended_well):
            self.give_up_in(max(0, (kill_at_ms or 0) - clock.uptime_ms()) + self.terms.overtime_ms)
            saving = asyncio.ensure_future(self._save_last(periodic, whole))
            await first_of(saving, self._out_of_time.wait())
            if saving.cancelled():
                self._complain("Time ran out. A smaller folder or a longer `grace_s` would help.")
        return whole

    async def _save_last(self, periodic: Awaitable[None], whole: bool) -> None:
        async def save() -> None:
            await self._save(await in_thread(look, self._root), whole=whole)

        await periodic
        self._failing = False
        await self._attempt(save())

    async def _save_once_settled(self) -> None:
        for pause_s in UNSETTLED_PAUSES_S:
            with suppress(Unsettled):
                return await self._save_while_running()
            if await first_of(self._over.wait(), timeout_s=pause_s):
                return None
        return await self._save_while_running()

    async def _save_while_running(self) -> None:
        entries = await in_thread(look, self._root)
        if not self._is_untouched():
            return
        await asyncio.sleep(SETTLE_S)
        if await self._fingerprint() != fingerprint(entries):
            raise Unsettled
        await self._save(entries, whole=True)

    async def _save(self, entries: Sequence[Entry], *, whole: bool) -> None:
        """An empty folder may be one between two checkpoints, so it replaces nothing."""
        if entries and fingerprint(entries) != self._saved:
            if not whole:
                raise AgentError(_MAY_BE_TORN)
            if self.terms.bytes_per_s:
                size_bytes = min(self.terms.max_bytes, sum(each.status.st_size for each in entries))
                self._rest_s = size_bytes / self.terms.bytes_per_s
            await upload(self._root, entries, self._remote, max_bytes=self.terms.max_bytes)
            self._saved, self._failing = fingerprint(entries), False

    async def _attempt(self, saving: Awaitable[None]) -> None:
        """No failure to save may end the agent or the rank. The owner hears of the first in a row."""
        try:
            await saving
            return
        except NotWanted:
            return
        except AgentError as error:
            problem = str(error)
        except Exception as error:
            logger.exception("The checkpoint of rank %s could not be saved.", self._remote.rank_id)
            problem = f"The node failed to read or send it: {getattr(error, 'strerror', type(error).__name__)}."
        if not self._failing:
            self._complain(problem)
        self._failing = True

    async def _fingerprint(self) -> str:
        try:
            return fingerprint(await in_thread(look, self._root))
        except (AgentError, OSError):
            return ""

    def _is_untouched(self) -> bool:
        """The job is running and has been sent no signal, so a file that it has closed is one that it has finished."""
        status = self._folder.status()
        return not self.ready_for_stop and not (status and status.ended)
