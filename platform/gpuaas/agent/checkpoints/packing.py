"""Turns a look at a folder into the parts of a tar archive."""

import os
import stat
import tarfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from gpuaas.agent.checkpoints.folder import Entry, Unsettled, opened_file, opened_folder, version
from gpuaas.protocol.checkpoints import PART_BYTES

_READ_BYTES = 1 << 20
_TYPES = {stat.S_IFREG: tarfile.REGTYPE, stat.S_IFDIR: tarfile.DIRTYPE, stat.S_IFLNK: tarfile.SYMTYPE}


def pack(root: Path, entries: Sequence[Entry]) -> Iterator[bytes]:
    """Raises `Unsettled` before its last part unless every file was read just as the look found it."""
    buffer = bytearray()
    for piece in _archive(root, entries):
        buffer += piece
        while len(buffer) > PART_BYTES:
            yield bytes(buffer[:PART_BYTES])
            del buffer[:PART_BYTES]
    yield bytes(buffer)


def _archive(root: Path, entries: Sequence[Entry]) -> Iterator[bytes]:
    for entry in entries:
        status = entry.status
        member = tarfile.TarInfo("/".join(entry.path))
        member.type, member.linkname = _TYPES[stat.S_IFMT(status.st_mode)], entry.link_target
        member.mode, member.uid, member.gid = status.st_mode & 0o777, status.st_uid, status.st_gid
        member.mtime, member.size = status.st_mtime, status.st_size if member.isreg() else 0
        yield member.tobuf(tarfile.PAX_FORMAT, "utf-8")
        if member.isreg():
            yield from _content(root, entry)
            yield bytes(-member.size % tarfile.BLOCKSIZE)
    yield bytes(2 * tarfile.BLOCKSIZE)


def _content(root: Path, entry: Entry) -> Iterator[bytes]:
    left_bytes = entry.status.st_size
    try:
        with opened_folder(root, entry.path[:-1]) as parent_fd, opened_file(parent_fd, entry.path[-1]) as fd:
            while version(os.fstat(fd)) == version(entry.status):
                if not left_bytes:
                    return
                if not (data := os.read(fd, min(left_bytes, _READ_BYTES))):
                    break
                left_bytes -= len(data)
                yield data
    except (FileNotFoundError, NotADirectoryError):
        pass
    raise Unsettled(entry.path)
