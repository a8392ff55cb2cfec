"""Sends one checkpoint, a few parts at a time."""

import asyncio
import stat
from collections.abc import Sequence
from pathlib import Path

from gpuaas.agent.checkpoints.folder import Entry
from gpuaas.agent.checkpoints.packing import pack
from gpuaas.agent.checkpoints.remote import Remote
from gpuaas.agent.errors import AgentError
from gpuaas.agent.waiting import in_thread
from gpuaas.protocol.checkpoints import Commit, sha256_of_parts

PARTS_IN_FLIGHT = 4  # more hide more of the link's latency, and each is held in memory


async def upload(root: Path, entries: Sequence[Entry], remote: Remote, *, max_bytes: int) -> None:
    sizes = [entry.status.st_size for entry in entries if stat.S_ISREG(entry.status.st_mode)]
    if sum(sizes) > max_bytes:
        raise AgentError(f"The folder holds more than {max_bytes / 2**20:,.0f} MiB. Delete older checkpoints from it.")
    checkpoint_id = await in_thread(remote.begin)
    parts = pack(root, entries)
    sendings: list[asyncio.Future[str]] = []
    try:
        while part := await in_thread(next, parts, b""):
            if len(sendings) >= PARTS_IN_FLIGHT:
                await sendings[-PARTS_IN_FLIGHT]
            sendings.append(in_thread(remote.send_part, checkpoint_id, len(sendings), part))
        commit = Commit(sha256=sha256_of_parts([await each for each in sendings]), files=len(sizes))
    finally:
        for each in sendings:
            each.cancel()
        await asyncio.gather(*sendings, return_exceptions=True)
    await in_thread(remote.commit, checkpoint_id, commit)
