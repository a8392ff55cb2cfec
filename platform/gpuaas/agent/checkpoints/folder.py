"""What is in a checkpoint folder at one moment."""

import errno
import fcntl
import hashlib
import os
import signal
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from gpuaas.agent.errors import AgentError

FOLDER_NAME = ".checkpoint"
FOLDER_VARIABLE = "GPUAAS_CHECKPOINT_DIR"
DRAFT_SUFFIX = ".tmp"
MAX_ENTRIES = 10_000
MAX_DEPTH = 16

_FOLDER_FLAGS = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_FILE_FLAGS = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK  # it may have become a FIFO since it was listed


class Unsettled(AgentError):
    """The job is at work on the folder. It may be done in a moment."""

    def __init__(self, path: Sequence[str] = (), how: str = "kept changing") -> None:
        name = ascii("/".join(path)[:100]) if path else "The folder"
        super().__init__(f"{name} {how}. Write under a name that ends in {DRAFT_SUFFIX}, then rename it.")


class Entry(NamedTuple):
    path: tuple[str, ...]
    status: os.stat_result
    link_target: str = ""


def look(root: Path) -> list[Entry]:
    """Folders come before what they hold. Drafts and special files are left out."""
    if root.is_symlink() or root.is_file():
        raise AgentError(f"${FOLDER_VARIABLE} has been replaced by a link or a file. It has to be a folder.")
    if not root.exists():
        return []
    entries: list[Entry] = []
    try:
        with opened_folder(root) as fd:
            _walk(fd, (), entries, iter(range(MAX_ENTRIES)))
    except (FileNotFoundError, NotADirectoryError):
        raise Unsettled from None
    return entries


def fingerprint(entries: Sequence[Entry]) -> str:
    """A folder's own times are left out, since drafts change them."""
    digest = hashlib.sha256()
    for path, status, _ in entries:
        content = () if stat.S_ISDIR(status.st_mode) else (*version(status), status.st_ctime_ns)
        digest.update(ascii((path, status.st_mode, content)).encode())
    return digest.hexdigest()


def version(status: os.stat_result) -> tuple[int, int, int]:
    """Changes with a file's content, but not when a newer file takes its name."""
    return status.st_ino, status.st_size, status.st_mtime_ns


@contextmanager
def opened_folder(start: Path | int, path: Sequence[str] = ()) -> Iterator[int]:
    fd = os.dup(start) if isinstance(start, int) else os.open(start, _FOLDER_FLAGS)
    try:
        for name in path:
            fd, parent_fd = os.open(name, _FOLDER_FLAGS, dir_fd=fd), fd
            os.close(parent_fd)
        yield fd
    finally:
        os.close(fd)


@contextmanager
def opened_file(folder_fd: int, name: str) -> Iterator[int]:
    """A link that has taken the file's name counts as no file."""
    try:
        fd = os.open(name, _FILE_FLAGS, dir_fd=folder_fd)
    except OSError as error:
        raise (FileNotFoundError(name) if error.errno == errno.ELOOP else error) from None
    try:
        yield fd
    finally:
        os.close(fd)


def _walk(fd: int, parent: tuple[str, ...], entries: list[Entry], allowance: Iterator[int]) -> None:
    names = []
    with os.scandir(fd) as listing:
        for each in listing:
            if next(allowance, None) is None:
                raise AgentError(f"The folder has more than {MAX_ENTRIES:,} entries. Put small files in an archive.")
            if not each.name.endswith(DRAFT_SUFFIX):
                names.append(each.name)
    if names and len(parent) >= MAX_DEPTH:
        raise AgentError(f"The folder is more than {MAX_DEPTH} levels deep.")
    for name in sorted(names):
        path, status = (*parent, name), os.lstat(name, dir_fd=fd)
        if stat.S_ISLNK(status.st_mode):
            entries.append(Entry(path, status, os.readlink(name, dir_fd=fd)))
        elif stat.S_ISREG(status.st_mode):
            if _is_open_for_writing(fd, name):
                raise Unsettled(path, "was open for writing")
            entries.append(Entry(path, status))
        elif stat.S_ISDIR(status.st_mode):
            entries.append(Entry(path, status))
            with opened_folder(fd, [name]) as inner_fd:
                _walk(inner_fd, path, entries, allowance)


def _is_open_for_writing(folder_fd: int, name: str) -> bool:
    """The kernel refuses a read lease on such a file, even while its writer pauses."""
    with opened_file(folder_fd, name) as fd:
        try:
            # A writer that comes during the lease has its holder signalled, and the default, SIGIO, would be fatal.
            fcntl.fcntl(fd, fcntl.F_SETSIG, signal.SIGURG)
            fcntl.fcntl(fd, fcntl.F_SETLEASE, fcntl.F_RDLCK)
            fcntl.fcntl(fd, fcntl.F_SETLEASE, fcntl.F_UNLCK)
        except OSError as error:
            return isinstance(error, BlockingIOError)  # any other: this file system has no leases
    return False
