"""Puts the latest good checkpoint in place before a rank starts."""

import asyncio
import logging
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

from gpuaas.agent.checkpoints.origins import Origin
from gpuaas.agent.checkpoints.remote import Remote, Unavailable
from gpuaas.agent.checkpoints.unpacking import Damaged, unpack
from gpuaas.agent.errors import AgentError
from gpuaas.agent.trees import remove_tree
from gpuaas.agent.waiting import in_thread
from gpuaas.protocol.checkpoints import Manifest
from gpuaas.protocol.node import Checkpointing

logger = logging.getLogger(__name__)

T = TypeVar("T")

RETRY_S = 2


async def to_restore(root: Path, terms: Checkpointing, origin: Origin | None, remote: Remote) -> list[Manifest] | None:
    """Newest first, and empty if the rank starts from nothing. None if the folder on this node is the best there is."""
    saved = await patiently(remote.restorable) if terms.run_number > 1 else []
    if origin is None or origin.rank_index != terms.rank_index or not _is_folder(root):
        return saved
    return None if not saved or (origin.whole and origin.run_number >= saved[0].run_number) else saved


async def restore(root: Path, candidates: list[Manifest], remote: Remote, announce: Callable[[str], None]) -> None:
    """Fails rather than start a job from nothing, at its owner's cost, when all its checkpoints are damaged."""
    if not candidates:
        await in_thread(_empty, root)
        return None
    for manifest in candidates:
        size = f"{manifest.size_bytes / 2**20:,.1f} MiB"
        announce(f"Restoring the checkpoint that run {manifest.run_number} saved {manifest.age_s:,} s ago ({size}).")
        try:
            return await _download(root, manifest, remote)
        except Damaged as error:
            announce(f"The checkpoint {manifest.id} is damaged. {error}")
        except OSError as error:
            raise AgentError(f"Its checkpoint could not be restored: {error.strerror}.") from None
    raise AgentError("None of its checkpoints could be restored.")


async def _download(root: Path, manifest: Manifest, remote: Remote) -> None:
    cancelled = threading.Event()

    def parts() -> Iterator[bytes]:
        for index in range(len(manifest.part_sha256s)):
            data = remote.fetch_part(manifest, index)
            if cancelled.is_set():
                raise AgentError("The start was called off.")
            yield data

    def attempt() -> None:
        _empty(root)
        unpack(parts(), root)

    try:
        await patiently(attempt)
    finally:
        cancelled.set()


async def patiently(call: Callable[[], T]) -> T:
    """The server's deadline for a start ends the wait."""
    while True:
        try:
            return await in_thread(call)
        except Unavailable as error:
            logger.warning("A start is waiting for its files. %s", error)
            await asyncio.sleep(RETRY_S)


def _is_folder(root: Path) -> bool:
    return root.is_dir() and not root.is_symlink()


def _empty(root: Path) -> None:
    remove_tree(root)
    root.mkdir()
    root.chmod(0o777)  # the image picks the user
