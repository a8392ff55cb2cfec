"""Folders on storage that is not the agent's own."""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent import futures
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from gpuaas.agent.errors import AgentError
from gpuaas.agent.programs import run_program
from gpuaas.agent.trees import remove_tree
from gpuaas.protocol.node import Source

T = TypeVar("T")

PATIENCE_S = 30  # more sits out a slow file server, and holds up the stop of a rank that is starting


@contextmanager
def explained(what: str) -> Iterator[None]:
    try:
        yield
    except (AgentError, OSError) as error:
        cause = f"{error.strerror}." if isinstance(error, OSError) else str(error).rstrip(".") + "."
        raise AgentError(f"{what} is not available. {cause} The node's operator has to check its storage.") from error


def answered(source: Source, call: Callable[[], T]) -> T:
    """A call that hangs is left behind."""
    result: futures.Future[T] = futures.Future()

    def run() -> None:
        try:
            result.set_result(call())
        except Exception as error:
            result.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    if not futures.wait([result], PATIENCE_S).done:
        raise AgentError(f"{source.location} did not answer within {PATIENCE_S} s.")
    return result.result()


def existing_folder(source: Source) -> Path:
    """With no link in its path. It is never made: it would be on the node's own disk."""
    folder = answered(source, lambda: Path(source.location).resolve())
    if not (source.location.startswith("/") and answered(source, folder.is_dir)):
        raise AgentError(f"The node has no folder {source.location}.")
    return folder


def open_mount(source: Source) -> int:
    """A tenant who can write to a mount around this one could put a link on the way, to any folder of the node."""
    existing_folder(source)
    fd = answered(source, lambda: os.open(source.location, os.O_PATH | os.O_DIRECTORY))
    if Path(f"/proc/self/fd/{fd}").readlink() != Path(source.location):
        os.close(fd)
        raise AgentError(f"The path {source.location} has a symbolic link in it, and a mount's must have none.")
    return fd


def open_volume(root: Path, volume_id: str) -> int:
    """Makes the folder at its first use. A tenant who is also given `root` as a mount may have put a link there."""
    folder, new = _folder(root, volume_id), False
    with suppress(FileExistsError):
        folder.mkdir()
        new = True
    fd = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    if new:
        os.fchmod(fd, 0o777)  # the image picks the user
    return fd


def erase_volume(root: Path, volume_id: str) -> None:
    remove_tree(_folder(root, volume_id))


def folder_mib(folder: Path) -> int:
    # A file that vanishes meanwhile makes `du` fail, but it still prints the sum.
    usage = run_program("du", "-sxk", folder, harmless_codes=[1]).split()
    if not usage:
        raise AgentError(f"{folder} cannot be read.")
    return int(usage[0]) >> 10


def _folder(root: Path, volume_id: str) -> Path:
    if volume_id in (".", ".."):
        raise AgentError(f"{volume_id} cannot be a volume's id.")
    return root / volume_id
