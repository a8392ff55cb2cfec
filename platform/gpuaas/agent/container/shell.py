"""Programs run inside a container by the engine, and the shell of a browser's terminal."""

import asyncio
import os
import signal
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from gpuaas.agent.container.engine import Engine
from gpuaas.agent.descriptors import read_some, write_all
from gpuaas.agent.errors import AgentError
from gpuaas.agent.waiting import first_of, in_thread

_FIRST_SIZING_S = 1  # by when a program that has shown nothing is taken to have its terminal


def sizing(cols: int, rows: int) -> str:
    """The engines disagree on when a new terminal can be sized, so its script begins with this."""
    return f"stty cols {cols:d} rows {rows:d} 2>/dev/null; "


class Exec:
    def __init__(self, engine: Engine, container: str, argv: Sequence[str], term: str | None) -> None:
        """With a `term`, it runs on a terminal that the engine holds. With none, its output comes in frames."""
        self._engine = engine
        tty = term is not None
        with engine.api() as api:
            environment = [f"TERM={term}"] if tty else []
            self._id: str = api.exec_create(container, list(argv), stdin=True, tty=tty, environment=environment)["Id"]
        self._stream = engine.open_stream(f"/exec/{self._id}/start", {"Tty": tty})
        self._stream.setblocking(False)
        self._prompted = asyncio.Event()

    async def read(self, limit_bytes: int) -> bytes:
        data = await read_some(self._stream.fileno(), limit_bytes)
        self._prompted.set()
        return data

    async def write(self, data: bytes) -> None:
        await write_all(self._stream.fileno(), data)

    async def resize(self, cols: int, rows: int) -> None:
        await first_of(self._prompted.wait(), timeout_s=_FIRST_SIZING_S)
        await in_thread(self._resize, cols, rows)

    def close(self) -> None:
        threading.Thread(target=self._hang_up, daemon=True).start()

    def _resize(self, cols: int, rows: int) -> None:
        with suppress(AgentError), self._engine.api() as api:  # it has just ended
            api.exec_resize(self._id, height=rows, width=cols)

    def _hang_up(self) -> None:
        """The engines leave a program running when its stream closes, and have no call that signals it."""
        with self._stream, suppress(AgentError, OSError), self._engine.api() as api:
            state = api.exec_inspect(self._id)
            # The number is trusted only while it names a process of that container.
            if state["Running"] and state["ContainerID"] in Path(f"/proc/{state['Pid']}/cgroup").read_text():
                leads_group = os.getpgid(state["Pid"]) == state["Pid"]
                (os.killpg if leads_group else os.kill)(state["Pid"], signal.SIGHUP)


class ExecShell(Exec):
    def __init__(self, engine: Engine, container: str, cols: int, rows: int) -> None:
        script = sizing(cols, rows) + "command -v bash >/dev/null && exec bash; exec /bin/sh"
        super().__init__(engine, container, ["/bin/sh", "-c", script], "xterm-256color")
