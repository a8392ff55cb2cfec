"""A shell inside a container, on a terminal that the engine holds."""

import asyncio
import os
import signal
import threading
from contextlib import suppress
from pathlib import Path

from gpuaas.agent.container.engine import Engine
from gpuaas.agent.descriptors import read_some, write_all
from gpuaas.agent.errors import AgentError
from gpuaas.agent.waiting import in_thread

# The engines disagree on when a new terminal can be sized, so the shell does the first sizing itself.
_SCRIPT = 'stty cols "$0" rows "$1" 2>/dev/null; command -v bash >/dev/null && exec bash; exec /bin/sh'


class ExecShell:
    def __init__(self, engine: Engine, container: str, cols: int, rows: int) -> None:
        self._engine = engine
        command = ["/bin/sh", "-c", _SCRIPT, str(cols), str(rows)]
        with engine.api() as api:
            created = api.exec_create(container, command, stdin=True, tty=True, environment=["TERM=xterm-256color"])
        self._id: str = created["Id"]
        self._stream = engine.open_stream(f"/exec/{self._id}/start", {"Tty": True})
        self._stream.setblocking(False)
        self._prompted = asyncio.Event()

    async def read(self, limit_bytes: int) -> bytes:
        data = await read_some(self._stream.fileno(), limit_bytes)
        self._prompted.set()
        return data

    async def write(self, data: bytes) -> None:
        await write_all(self._stream.fileno(), data)

    async def resize(self, cols: int, rows: int) -> None:
        await self._prompted.wait()
        await in_thread(self._resize, cols, rows)

    def close(self) -> None:
        threading.Thread(target=self._hang_up, daemon=True).start()

    def _resize(self, cols: int, rows: int) -> None:
        with suppress(AgentError), self._engine.api() as api:  # the shell has just ended
            api.exec_resize(self._id, height=rows, width=cols)

    def _hang_up(self) -> None:
        """The engines leave a shell running when its stream closes, and have no call that signals it."""
        with self._stream, suppress(AgentError, OSError), self._engine.api() as api:
            state = api.exec_inspect(self._id)
            # The number is trusted only while it names a process of that container.
            if state["Running"] and state["ContainerID"] in Path(f"/proc/{state['Pid']}/cgroup").read_text():
                os.kill(state["Pid"], signal.SIGHUP)
