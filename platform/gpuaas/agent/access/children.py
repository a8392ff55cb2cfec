"""Commands that run as the agent's own children."""

import asyncio
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

from gpuaas.agent.access.door import PIECE_BYTES, Emit
from gpuaas.agent.access.frames import Data
from gpuaas.agent.descriptors import read_some, write_all
from gpuaas.agent.process.shell import PtyShell, open_pidfd, set_size
from gpuaas.agent.waiting import in_thread
from gpuaas.protocol.tunnel import Size


class PipedChild:
    def __init__(self, argv: Sequence[str], env: Mapping[str, str], cwd: Path, pass_fds: Sequence[int] = ()) -> None:
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(
            argv, env=env, cwd=cwd, stdin=pipe, stdout=pipe, stderr=pipe, pass_fds=pass_fds, start_new_session=True
        )
        assert self._process.stdin and self._process.stdout and self._process.stderr  # noqa: PT018
        self._stdin, self._stdout, self._stderr = self._process.stdin, self._process.stdout, self._process.stderr
        for stream in (self._stdin, self._stdout, self._stderr):
            os.set_blocking(stream.fileno(), False)

    async def follow(self, emit: Emit) -> int:
        async def copy(stream: IO[bytes]) -> None:
            while data := await read_some(stream.fileno(), PIECE_BYTES):
                await emit(Data(data, is_stderr=stream is self._stderr))

        await asyncio.gather(copy(self._stdout), copy(self._stderr), return_exceptions=True)
        return await _exit_code(self._process)

    async def write(self, data: bytes) -> None:
        if not self._stdin.closed:
            await write_all(self._stdin.fileno(), data)

    def end_input(self) -> None:
        self._stdin.close()

    async def resize(self, cols: int, rows: int) -> None:
        """It has no terminal."""

    def close(self) -> None:
        for stream in (self._stdin, self._stdout, self._stderr):
            stream.close()
        _hang_up(self._process)


class TerminalChild(PtyShell):
    def __init__(self, argv: Sequence[str], env: Mapping[str, str], cwd: Path, size: Size) -> None:
        master_fd, slave_fd = os.openpty()
        try:
            set_size(master_fd, size.cols, size.rows)
            # A terminal becomes the controlling one of the session leader that opens it.
            attach = ["/bin/sh", "-c", 'exec "$@" <>"$0"', os.ttyname(slave_fd)]
            self._process = subprocess.Popen(
                [*attach, *argv], env=env, cwd=cwd, stdout=slave_fd, stderr=slave_fd, start_new_session=True
            )
        except OSError:
            os.close(master_fd)
            raise
        finally:
            os.close(slave_fd)
        super().__init__(master_fd, open_pidfd(self._process.pid))

    async def follow(self, emit: Emit) -> int:
        while data := await self.read(PIECE_BYTES):
            await emit(Data(data))
        return await _exit_code(self._process)

    def end_input(self) -> None:
        """A terminal's input has no end."""

    def close(self) -> None:
        super().close()
        _hang_up(self._process)


def file_server(arguments: Sequence[str], folder: Path, process_fd: int | None = None) -> PipedChild:
    """With `process_fd`, an open /proc/PID, it first becomes what that process is."""
    fds = [] if process_fd is None else [process_fd]
    argv = [sys.executable, "-m", "gpuaas.agent.access.files", str(folder), str(process_fd or ""), *arguments]
    # With these, the C library looks for no time zone or locale among the tenant's files.
    env = {**os.environ, "TZ": "UTC0", "LC_ALL": "C", "PYTHONUTF8": "1"}
    return PipedChild(argv, env, Path("/"), fds)  # `-m` imports from the working folder, so that is not the tenant's


async def _exit_code(process: "subprocess.Popen[bytes]") -> int:
    code = await in_thread(process.wait)
    return code if code >= 0 else 128 - code


def _hang_up(process: "subprocess.Popen[bytes]") -> None:
    if process.poll() is None:
        with suppress(OSError):
            os.killpg(process.pid, signal.SIGHUP)
        threading.Thread(target=process.wait, daemon=True).start()
