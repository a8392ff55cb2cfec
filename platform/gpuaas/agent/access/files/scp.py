"""The other end of `scp -O`, the protocol from before SFTP."""

# ruff: noqa: PTH101, PTH102, PTH112, PTH116, PTH118, PTH119, PTH123, PTH207, PTH208 (paths are bytes here)

import errno
import glob
import os
import re
import shlex
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from gpuaas.agent.access.files.opening import open_file

_PIECE_BYTES = 256 << 10
_MAX_LINE_BYTES = 8192
_MAX_DEPTH = 64
_TIMES = re.compile(rb"T(\d{1,18}) \d+ (\d{1,18}) \d+\n")
_ENTRY = re.compile(rb"([CD])([0-7]{4}) (\d{1,18}) (?!\.\.\n)([^/\0\n]+)\n")


def serve(heard: BinaryIO, said: BinaryIO, flags: str, paths: str) -> int:
    """`paths` is meant for a shell: quotes and wildcards work, and `~` is the first folder, as it is over SFTP."""
    copy = _Copy(heard, said, flags)
    with copy.reporting(os.fsencode(paths)):
        words = [os.fsencode(re.sub(r"^~(?=/|$)", ".", word)) for word in shlex.split(paths)]
        if "f" in flags:
            copy.await_ok()
            for path in (match for word in words for match in sorted(glob.glob(word)) or [word]):
                copy.send(path)
        elif len(words) != 1:
            raise OSError(errno.EINVAL, "Ambiguous target")
        elif "d" in flags and not os.path.isdir(words[0]):
            raise OSError(errno.ENOTDIR, "Not a directory")
        else:
            copy.receive(words[0])
    return int(copy.has_failed)


class _Copy:
    def __init__(self, heard: BinaryIO, said: BinaryIO, flags: str) -> None:
        self.has_failed = False
        self._heard, self._said = heard, said
        self._is_recursive, self._preserves = "r" in flags, "p" in flags

    @contextmanager
    def reporting(self, path: bytes) -> Iterator[None]:
        """A failure costs this file, and the copy goes on."""
        try:
            yield
        except _Declined:
            self.has_failed = True
        except (OSError, ValueError) as error:
            self.has_failed = True
            reason = getattr(error, "strerror", None) or str(error)
            self._say(b"\1scp: %s: %s\n" % (path.replace(b"\n", b"?"), reason.encode()))

    def await_ok(self) -> None:
        if not (answer := self._heard.read(1)):
            raise EOFError
        if answer != b"\0":
            self._heard.readline(_MAX_LINE_BYTES)
            raise _Declined

    def send(self, path: bytes, depth: int = 0) -> None:
        with self.reporting(path):
            status, name = os.stat(path), os.path.basename(path.rstrip(b"/")).replace(b"\n", b"?")
            if not (self._is_recursive and stat.S_ISDIR(status.st_mode)):
                with open(open_file(path, os.O_RDONLY), "rb") as file:
                    self._offer(b"C", status, name)
                    self._send_content(file, status.st_size)
                return
            if depth > _MAX_DEPTH:
                raise OSError(errno.ELOOP, "Folders nest too deeply")
            children = sorted(os.listdir(path))
            self._offer(b"D", status, name)
            for child in children:
                self.send(os.path.join(path, child), depth + 1)
            self._say(b"E\n")
            self.await_ok()

    def receive(self, target: bytes) -> None:
        times_s = None
        self._say(b"\0")
        while (line := self._heard.readline(_MAX_LINE_BYTES)) not in (b"", b"E\n"):
            if line.startswith(b"\1"):
                self.has_failed = True
            elif times := _TIMES.fullmatch(line):
                times_s = (int(times[2]), int(times[1]))
                self._say(b"\0")
            elif entry := _ENTRY.fullmatch(line):
                path = os.path.join(target, entry[4]) if os.path.isdir(target) else target
                with self.reporting(path):
                    self._receive_entry(path, entry[1] == b"D", int(entry[2], 8), int(entry[3]), times_s)
                times_s = None
            else:
                raise EOFError

    def _offer(self, kind: bytes, status: os.stat_result, name: bytes) -> None:
        if self._preserves:
            self._say(b"T%d 0 %d 0\n" % (max(status.st_mtime, 0), max(status.st_atime, 0)))
            self.await_ok()
        size_bytes = status.st_size if kind == b"C" else 0
        self._say(b"%s%04o %d %s\n" % (kind, stat.S_IMODE(status.st_mode), size_bytes, name))
        self.await_ok()

    def _send_content(self, file: BinaryIO, left_bytes: int) -> None:
        while left_bytes:
            try:
                data = file.read(min(left_bytes, _PIECE_BYTES))
            except OSError:
                data = b""
            if not data:
                raise EOFError  # its size was promised, so all that is left is to hang up
            self._say(data)
            left_bytes -= len(data)
        self._say(b"\0")
        self.await_ok()

    def _receive_entry(
        self, path: bytes, is_folder: bool, mode: int, size_bytes: int, times_s: tuple[int, int] | None
    ) -> None:
        if is_folder:
            if not os.path.isdir(path):
                os.mkdir(path, mode | stat.S_IRWXU)
            self.receive(path)
        else:
            with open(open_file(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, mode), "wb") as file:
                self._say(b"\0")
                self._receive_content(file, size_bytes)
        if self._preserves:
            os.chmod(path, mode)
        if times_s:
            os.utime(path, times_s)
        self._say(b"\0")

    def _receive_content(self, file: BinaryIO, left_bytes: int) -> None:
        """After a failure, such as a full disk, the rest still has to be read."""
        failure = None
        while left_bytes:
            if not (data := self._heard.read(min(left_bytes, _PIECE_BYTES))):
                raise EOFError
            left_bytes -= len(data)
            try:
                file.write(data)
            except OSError as error:
                failure = error
        try:
            self.await_ok()
        except _Declined:
            self.has_failed = True
        if failure:
            raise failure

    def _say(self, data: bytes) -> None:
        self._said.write(data)
        self._said.flush()


class _Declined(Exception):
    """The other end has failed with a file, and has told its user."""
