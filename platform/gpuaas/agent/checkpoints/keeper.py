"""A rank's checkpoints, from the restore before its start to the save after its end."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

from gpuaas.agent.checkpoints.folder import FOLDER_NAME
from gpuaas.agent.checkpoints.origins import Origin, Origins
from gpuaas.agent.checkpoints.remote import Remote
from gpuaas.agent.checkpoints.restoring import restore, to_restore
from gpuaas.agent.checkpoints.saver import Saver
from gpuaas.agent.files import save_json
from gpuaas.agent.journal import Journal, RankRecord
from gpuaas.agent.shim.folder import RankFolder
from gpuaas.protocol.node import CheckpointFailed, Checkpointing, Preparing


class Keeper:
    def __init__(
        self, rank: RankRecord, folder: RankFolder, workspace: Path, remote: Remote, origins: Origins, journal: Journal
    ) -> None:
        self.saver: Saver | None = None  # stays None for a rank that has no checkpoint folder
        self._rank = rank
        self._folder = folder
        self._root = workspace / FOLDER_NAME
        self._remote = remote
        self._origins = origins
        self._journal = journal
        with suppress(FileNotFoundError, ValueError):
            self.saver = self._new_saver(Checkpointing.model_validate_json(folder.checkpointing.read_text()))

    async def restore(self, terms: Checkpointing) -> None:
        """The workspace is mounted, and none of the tenant's code is running in it."""
        saver, workload_id = self._new_saver(terms), self._rank.workload_id
        candidates = await to_restore(self._root, terms, self._origins.get(workload_id), self._remote)
        if candidates is None:
            self._announce("Resuming from the checkpoint folder that is on the node.")
        else:
            self._origins.forget(workload_id)
            await restore(self._root, candidates, self._remote, self._announce)
            await saver.note_restored()
        self._folder.path.mkdir(parents=True, exist_ok=True)
        save_json(self._folder.checkpointing, terms.model_dump())
        self.saver = saver

    def note_launch(self) -> None:
        self._note_origin(whole=False)

    async def save_during(self, running: Awaitable[object], kill_at_ms: Callable[[], int | None]) -> None:
        if self.saver is None:
            await running
            return
        periodic = asyncio.ensure_future(self.saver.save_periodically())
        try:
            await running
            whole = await self.saver.finish(periodic, kill_at_ms=kill_at_ms())
        finally:
            periodic.cancel()
        with suppress(OSError):  # on a full disk, the next run takes the server's copy
            self._note_origin(whole=whole)

    def _note_origin(self, *, whole: bool) -> None:
        if self.saver:
            terms = self.saver.terms
            self._origins.set(self._rank.workload_id, Origin(terms.rank_index, terms.run_number, whole))

    def _new_saver(self, terms: Checkpointing) -> Saver:
        def complain(detail: str) -> None:
            self._journal.report(CheckpointFailed(rank_id=self._rank.rank_id, detail=detail))

        return Saver(self._root, terms, self._folder, self._remote, complain)

    def _announce(self, detail: str) -> None:
        self._journal.report(Preparing(rank_id=self._rank.rank_id, detail=detail))
