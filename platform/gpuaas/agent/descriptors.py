"""Reading and writing a non-blocking pty or socket."""

import os

from gpuaas.agent.waiting import readable, writable


async def read_some(fd: int, limit_bytes: int) -> bytes:
    """Empty once the other end is closed."""
    while True:
        try:
            return os.read(fd, limit_bytes)
        except BlockingIOError:
            await readable(fd)
        except OSError:
            return b""


async def write_all(fd: int, data: bytes) -> None:
    while data:
        try:
            data = data[os.write(fd, data) :]
        except BlockingIOError:
            await writable(fd)
