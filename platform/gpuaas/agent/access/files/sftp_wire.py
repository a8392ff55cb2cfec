"""The encoding of SFTP, version 3."""

import os
import stat
import struct
import time
from typing import NamedTuple

_SIZE, _OWNER, _MODE, _TIMES = 1, 2, 4, 8
_HALF_A_YEAR_S = 182 * 86_400


class Attributes(NamedTuple):
    size_bytes: int | None
    owner: tuple[int, int] | None
    mode: int | None
    times_s: tuple[int, int] | None


class Packet:
    """Raises `struct.error` if it is too short."""

    def __init__(self, content: bytes) -> None:
        self._content = content
        self._position = 0

    def take(self, layout: str) -> tuple[int, ...]:
        values = struct.unpack_from(f"!{layout}", self._content, self._position)
        self._position += struct.calcsize(f"!{layout}")
        return values

    def number(self, layout: str = "I") -> int:
        return self.take(layout)[0]

    def string(self) -> bytes:
        size_bytes = self.number()
        self.take(f"{size_bytes}x")
        return self._content[self._position - size_bytes : self._position]

    def attributes(self) -> Attributes:
        given = self.number()
        return Attributes(
            size_bytes=self.number("Q") if given & _SIZE else None,
            owner=(self.number(), self.number()) if given & _OWNER else None,
            mode=stat.S_IMODE(self.number() & 0xFFFF) if given & _MODE else None,
            times_s=(self.number(), self.number()) if given & _TIMES else None,
        )


def string(content: bytes) -> bytes:
    return struct.pack("!I", len(content)) + content


def attributes(of: os.stat_result) -> bytes:
    times_s = (min(max(int(each), 0), 2**32 - 1) for each in (of.st_atime, of.st_mtime))
    return struct.pack("!IQ5I", _SIZE | _OWNER | _MODE | _TIMES, of.st_size, of.st_uid, of.st_gid, of.st_mode, *times_s)


def bare_name(name: bytes) -> bytes:
    return struct.pack("!I", 1) + 2 * string(name) + bytes(4)


def listed(name: bytes, of: os.stat_result) -> bytes:
    """Owners stay numbers: looking up a name would have the C library load the tenant's code."""
    layout = "%b %e %H:%M" if abs(time.time() - of.st_mtime) < _HALF_A_YEAR_S else "%b %e  %Y"
    when = time.strftime(layout, time.gmtime(min(max(of.st_mtime, 0), 2**32)))
    line = f"{stat.filemode(of.st_mode)} {of.st_nlink:4} {of.st_uid:<8} {of.st_gid:<8} {of.st_size:8} {when} "
    return string(name) + string(line.encode() + name) + attributes(of)
