"""Turns the parts of a tar archive into a folder. It trusts nothing in the archive, which another node made."""

import errno
import io
import os
import shutil
import tarfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gpuaas.agent.checkpoints.folder import MAX_DEPTH, MAX_ENTRIES, opened_folder
from gpuaas.agent.errors import AgentError

_BAD_NAME = {errno.EEXIST, errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG}  # any other failure is the node's own


class Damaged(AgentError):
    """Trying this checkpoint again is of no use."""


class _Joined(io.RawIOBase):
    def __init__(self, parts: Iterator[bytes]) -> None:
        self._parts = parts
        self._part = io.BytesIO()

    def readinto(self, buffer: Any) -> int:
        while not (count := self._part.readinto(buffer)) and (part := next(self._parts, None)) is not None:
            self._part = io.BytesIO(part)
        return count


def unpack(parts: Iterator[bytes], root: Path) -> None:
    """Into an empty folder. It writes no more bytes than the parts hold."""
    folders = []
    try:
        with (
            opened_folder(root) as root_fd,
            tarfile.open(fileobj=_Joined(parts), mode="r|", bufsize=1 << 16, encoding="utf-8") as archive,
        ):
            for count, member in enumerate(archive):
                *parents, name = path = member.name.split("/")
                if count >= MAX_ENTRIES or len(path) > MAX_DEPTH or {"", ".", ".."} & set(path):
                    raise Damaged("It has too many entries, or one that leads out of its folder.")
                with opened_folder(root_fd, parents) as parent_fd:
                    _create(archive, member, name, parent_fd)
                if member.isdir():
                    folders.append((path, member.mtime))
            for path, modified_s in folders:
                with opened_folder(root_fd, path) as fd:
                    os.utime(fd, (modified_s, modified_s))
    except (tarfile.TarError, OSError, ValueError, OverflowError) as error:
        if isinstance(error, OSError) and error.errno not in _BAD_NAME:
            raise
        raise Damaged("Its archive is malformed.") from None


def _create(archive: tarfile.TarFile, member: tarfile.TarInfo, name: str, parent_fd: int) -> None:
    if member.issym():
        os.symlink(member.linkname, name, dir_fd=parent_fd)
    elif member.isdir():
        os.mkdir(name, 0o700, dir_fd=parent_fd)
        with opened_folder(parent_fd, [name]) as fd:
            _hand_over(fd, member, member.mode | 0o700)
    elif member.isreg() and not member.issparse() and (content := archive.extractfile(member)):
        with os.fdopen(os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=parent_fd), "wb") as file:
            shutil.copyfileobj(content, file)
            file.flush()
            _hand_over(file.fileno(), member, member.mode)
            os.utime(file.fileno(), (member.mtime, member.mtime))
    else:
        raise Damaged("It has an entry that is not a plain file, a folder or a symbolic link.")


def _hand_over(fd: int, member: tarfile.TarInfo, mode: int) -> None:
    """The image picks the job's user, who has to be able to write here again."""
    if os.geteuid() == 0:
        os.fchown(fd, member.uid, member.gid)
    os.fchmod(fd, mode & 0o777)
