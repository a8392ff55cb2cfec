"""Turns the parts of a tar archive into a folder. It trusts nothing in the archive, which was made elsewhere."""

import errno
import io
import os
import shutil
import tarfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from gpuaas.agent.checkpoints.folder import MAX_DEPTH, MAX_ENTRIES, opened_folder
from gpuaas.agent.errors import AgentError

Members = Iterable[tarfile.TarInfo]

_BAD_NAME = {errno.EEXIST, errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG}  # any other failure is the node's own
_BUFFER_BYTES = 1 << 16
_HEADER_BYTES = 3 * _BUFFER_BYTES  # tarfile would read an extended header of any length into memory


class Damaged(AgentError):
    """Trying this archive again is of no use."""


class _Joined(io.RawIOBase):
    def __init__(self, parts: Iterator[bytes]) -> None:
        self.allowed_bytes = _HEADER_BYTES
        self._parts = parts
        self._part = io.BytesIO()

    def readinto(self, buffer: Any) -> int:
        while not (count := self._part.readinto(buffer)) and (part := next(self._parts, None)) is not None:
            self._part = io.BytesIO(part)
        self.allowed_bytes -= count
        if self.allowed_bytes < 0:
            raise Damaged("It has an overlong header.")
        return count


def _as_checkpoint(members: Members) -> Members:
    for count, member in enumerate(members):
        if count >= MAX_ENTRIES or member.name.count("/") >= MAX_DEPTH:
            raise Damaged("It has too many entries, or too many levels.")
        yield member


def unpack(parts: Iterator[bytes], root: Path, vet: Callable[[Members], Members] = _as_checkpoint) -> None:
    """Into an empty folder. It writes no more bytes than the parts hold. `vet` gives the members to write."""
    source, folders = _Joined(parts), []
    try:
        with (
            opened_folder(root) as root_fd,
            tarfile.open(fileobj=source, mode="r|", bufsize=_BUFFER_BYTES, encoding="utf-8") as archive,
        ):
            for member in vet(_rationed(archive, source)):
                *parents, name = path = member.name.split("/")
                if {"", ".", ".."} & set(path):
                    raise Damaged("It has an entry that leads out of its folder.")
                with opened_folder(root_fd, parents) as parent_fd:
                    _create(archive, member, name, parent_fd)
                if member.isdir():
                    folders.append((path, member.mtime))
            for path, modified_s in folders:
                with opened_folder(root_fd, path) as fd:
                    os.utime(fd, (modified_s, modified_s))
    except (tarfile.TarError, OSError, ValueError, OverflowError, RecursionError) as error:
        if isinstance(error, OSError) and error.errno not in _BAD_NAME:
            raise
        raise Damaged("Its archive is malformed.") from None


def _rationed(archive: tarfile.TarFile, source: _Joined) -> Members:
    for member in archive:
        source.allowed_bytes = member.size + _HEADER_BYTES
        member.pax_headers = archive.pax_headers = {}  # the archive keeps every member
        yield member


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
