"""An SFTP server. asyncssh's would import modules and look up users as it goes, which `confinement` rules out."""

# ruff: noqa: PTH101, PTH102, PTH104, PTH106, PTH108, PTH115, PTH116, PTH211 (paths are bytes here)

import errno
import itertools
import os
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import BinaryIO

from gpuaas.agent.access.files.opening import open_file
from gpuaas.agent.access.files.sftp_wire import Attributes, Packet, attributes, bare_name, listed, string

Reply = tuple[int, bytes]

MAX_PACKET_BYTES = 256 << 10
MAX_DATA_BYTES = MAX_PACKET_BYTES - 1024
MAX_HANDLES = 256

_INIT, _VERSION = 1, 2
_REQUESTS = {
    **dict(enumerate(["open", "close", "read", "write", "lstat", "fstat", "setstat", "fsetstat", "opendir"], start=3)),
    **dict(enumerate(["readdir", "remove", "mkdir", "rmdir", "realpath", "stat", "rename", "readlink"], start=12)),
    20: "symlink",
    200: "extended",
}
_STATUS, _HANDLE, _DATA, _NAME, _ATTRS, _EXTENDED_REPLY = 101, 102, 103, 104, 105, 201
_OK, _EOF, _FAILURE, _BAD_MESSAGE, _UNSUPPORTED = 0, 1, 4, 5, 8
_CODES: dict[int | None, int] = {errno.ENOENT: 2, errno.ENOTDIR: 2, errno.ELOOP: 2, errno.EACCES: 3, errno.EPERM: 3}
_OPEN_FLAGS = {4: os.O_APPEND, 8: os.O_CREAT, 16: os.O_TRUNC, 32: os.O_EXCL}
_ACCESS_MODES = [os.O_RDONLY, os.O_RDONLY, os.O_WRONLY, os.O_RDWR]
_EXTENSIONS = [f"{name}@openssh.com".encode() for name in ("posix-rename", "hardlink", "fsync", "limits")]


def serve(requests: BinaryIO, replies: BinaryIO) -> int:
    server = _Server()
    while header := requests.read(4):
        if not 5 <= (size_bytes := int.from_bytes(header, "big")) <= MAX_PACKET_BYTES:
            return 1
        packet = Packet(requests.read(size_bytes))
        kind, request_id = packet.take("BI")
        if kind == _INIT:
            reply = struct.pack("!BI", _VERSION, 3) + b"".join(string(name) + string(b"1") for name in _EXTENSIONS)
        else:
            kind, content = server.answer(_REQUESTS.get(kind, ""), packet)
            reply = struct.pack("!BI", kind, request_id) + content
        replies.write(string(reply))
        replies.flush()
    return 0


class _Server:
    def __init__(self) -> None:
        self._files: dict[bytes, int] = {}
        self._listings: dict[bytes, Iterator[os.DirEntry[bytes]]] = {}
        self._handles = (b"%d" % number for number in itertools.count())

    def answer(self, request: str, packet: Packet) -> Reply:
        try:
            if request == "extended":
                request = packet.string().decode().removesuffix("@openssh.com")
            return self._on_handle(request, packet) or _on_path(request, packet)
        except OSError as error:
            return _status(_CODES.get(error.errno, _FAILURE), error.strerror or "Failure")
        except (struct.error, KeyError, ValueError, OverflowError):
            return _status(_BAD_MESSAGE, "Bad message")

    def _on_handle(self, request: str, packet: Packet) -> Reply | None:
        match request:
            case "open":
                handle, path, wanted, mode = (
                    self._new_handle(),
                    packet.string(),
                    packet.number(),
                    packet.attributes().mode,
                )
                flags = _ACCESS_MODES[wanted & 3] | sum(flag for bit, flag in _OPEN_FLAGS.items() if wanted & bit)
                self._files[handle] = open_file(path, flags, 0o666 if mode is None else mode)
                return _HANDLE, string(handle)
            case "opendir":
                self._listings[handle := self._new_handle()] = os.scandir(packet.string() or b".")
                return _HANDLE, string(handle)
            case "close":
                if self._listings.pop(handle := packet.string(), None) is None:
                    os.close(self._files.pop(handle))
            case "read":
                fd, offset, size_bytes = self._files[packet.string()], packet.number("Q"), packet.number()
                data = os.pread(fd, min(size_bytes, MAX_DATA_BYTES), offset)
                return (_DATA, string(data)) if data else _status(_EOF, "End of file")
            case "write":
                fd, offset, data = self._files[packet.string()], packet.number("Q"), packet.string()
                while data:
                    written_bytes = os.pwrite(fd, data, offset)
                    offset, data = offset + written_bytes, data[written_bytes:]
            case "readdir":
                names = list(itertools.islice(_described(self._listings[packet.string()]), 100))
                return (_NAME, struct.pack("!I", len(names)) + b"".join(names)) if names else _status(_EOF, "No more")
            case "fstat":
                return _ATTRS, attributes(os.fstat(self._files[packet.string()]))
            case "fsetstat":
                _set_attributes(self._files[packet.string()], packet.attributes())
            case "fsync":
                os.fsync(self._files[packet.string()])
            case _:
                return None
        return _status(_OK, "Success")

    def _new_handle(self) -> bytes:
        if len(self._files) + len(self._listings) >= MAX_HANDLES:
            raise OSError(errno.EMFILE, "Too many open files")
        return next(self._handles)


def _on_path(request: str, packet: Packet) -> Reply:
    match request:
        case "stat" | "lstat":
            return _ATTRS, attributes(os.stat(packet.string(), follow_symlinks=request == "stat"))
        case "realpath":
            return _NAME, bare_name(os.path.realpath(packet.string()))
        case "readlink":
            return _NAME, bare_name(os.readlink(packet.string()))
        case "limits":
            return _EXTENDED_REPLY, struct.pack("!4Q", MAX_PACKET_BYTES, MAX_DATA_BYTES, MAX_DATA_BYTES, MAX_HANDLES)
        case "setstat":
            _set_attributes(packet.string(), packet.attributes())
        case "remove":
            os.unlink(packet.string())
        case "mkdir":
            path, mode = packet.string(), packet.attributes().mode
            os.mkdir(path, 0o777 if mode is None else mode)
        case "rmdir":
            os.rmdir(packet.string())
        case "rename" | "posix-rename":
            old, new = packet.string(), packet.string()
            if request == "rename" and os.path.lexists(new):
                raise OSError(errno.EEXIST, "File exists")
            os.rename(old, new)
        case "symlink":
            os.symlink(packet.string(), packet.string())  # in OpenSSH's order, which clients follow
        case "hardlink":
            os.link(packet.string(), packet.string())
        case _:
            return _status(_UNSUPPORTED, "Operation unsupported")
    return _status(_OK, "Success")


def _described(entries: Iterator["os.DirEntry[bytes]"]) -> Iterator[bytes]:
    for entry in entries:
        with suppress(OSError):  # it has just been deleted
            yield listed(entry.name, entry.stat(follow_symlinks=False))


def _set_attributes(target: int | bytes, wanted: Attributes) -> None:
    if wanted.size_bytes is not None:
        os.truncate(target, wanted.size_bytes)
    if wanted.owner:
        os.chown(target, *wanted.owner)
    if wanted.mode is not None:
        os.chmod(target, wanted.mode)
    if wanted.times_s:
        os.utime(target, wanted.times_s)


def _status(code: int, text: str) -> Reply:
    return _STATUS, struct.pack("!I", code) + string(text.encode()) + string(b"")
