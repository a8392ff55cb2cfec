"""A shell that the rank's shim runs on a pty held by the agent."""

import ctypes
import fcntl
import os
import select
import struct
import termios
from contextlib import suppress

from gpuaas.agent.descriptors import read_some, write_all
from gpuaas.agent.errors import AgentError
from gpuaas.agent.shim.folder import RankFolder
from gpuaas.agent.shim.handle import send_request
from gpuaas.agent.waiting import first_of, readable

PROMPT_TIMEOUT_S = 10
_TIOCGSID = 0x5429
_SYS_PIDFD_OPEN = 434  # on x86 and Arm alike


def set_size(master_fd: int, cols: int, rows: int) -> None:
    fcntl.ioctl(master_fd, termios.TIOCSWINSZ, struct.pack("HHHH", rows, cols, 0, 0))


def open_pidfd(pid: int) -> int | None:
    """Some builds of Python, such as conda's 3.10, lack `os.pidfd_open`. None if the kernel refuses."""
    fd: int = ctypes.CDLL(None).syscall(*map(ctypes.c_long, (_SYS_PIDFD_OPEN, pid, 0)))
    return fd if fd >= 0 else None


class PtyShell:
    def __init__(self, master_fd: int, pidfd: int | None = None) -> None:
        os.set_blocking(master_fd, False)
        self._fd = master_fd
        self._pidfd = pidfd

    @classmethod
    async def open(cls, folder: RankFolder, cols: int, rows: int) -> "PtyShell":
        master_fd, slave_fd = os.openpty()
        shell = cls(master_fd)
        try:
            await shell.resize(cols, rows)
            # The slave is held until the prompt shows: a pty that nobody has open reads as ended.
            asked = send_request(folder, shell_on=os.ttyname(slave_fd))
            if not (asked and await first_of(readable(master_fd), timeout_s=PROMPT_TIMEOUT_S)):
                raise AgentError("No shell started.")
        except BaseException:
            shell.close()
            raise
        finally:
            os.close(slave_fd)
        with suppress(OSError):
            shell._pidfd = open_pidfd(struct.unpack("i", fcntl.ioctl(master_fd, _TIOCGSID, bytes(4)))[0])
        return shell

    async def read(self, limit_bytes: int) -> bytes:
        if self._pidfd is None:
            return await read_some(self._fd, limit_bytes)
        # A background job can keep the pty open after the shell has exited.
        while True:
            await first_of(readable(self._fd), readable(self._pidfd))
            data = b""
            try:
                while len(data) < limit_bytes and (more := os.read(self._fd, limit_bytes - len(data))):
                    data += more
            except BlockingIOError:
                if not data and not select.select([self._pidfd], [], [], 0)[0]:
                    continue  # Ctrl-C flushed what was there
            except OSError:
                pass
            return data

    async def write(self, data: bytes) -> None:
        await write_all(self._fd, data)

    async def resize(self, cols: int, rows: int) -> None:
        set_size(self._fd, cols, rows)

    def close(self) -> None:
        os.close(self._fd)
        if self._pidfd is not None:
            os.close(self._pidfd)
