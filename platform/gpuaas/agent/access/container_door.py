"""The way into a container. It asks nothing of the image but /bin/sh."""

import asyncio
import os
import socket
import struct
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from gpuaas.agent.access import loopback
from gpuaas.agent.access.children import file_server
from gpuaas.agent.access.door import PIECE_BYTES, Command, Emit, shell_argv
from gpuaas.agent.access.files.confinement import enter_namespace, read_entry
from gpuaas.agent.access.frames import Data
from gpuaas.agent.container.engine import Engine
from gpuaas.agent.container.shell import Exec, sizing
from gpuaas.agent.errors import AgentError
from gpuaas.agent.waiting import in_thread
from gpuaas.protocol.tunnel import Terminal

_FRAME = struct.Struct("!B3xI")  # the engine's: a stream's number and a length
_STDERR = 2


class ContainerDoor:
    def __init__(self, engine: Engine, name: str) -> None:
        self._engine = engine
        self._name = name

    def run(self, command: str | None, terminal: Terminal | None) -> Command:
        before = sizing(terminal.size.cols, terminal.size.rows) if terminal else ""
        term = terminal.name if terminal else None
        return _ExecCommand(self._engine, self._name, shell_argv(command, before=before), term)

    def serve_files(self, arguments: Sequence[str]) -> Command:
        with self._first_process() as process_fd:
            return file_server(arguments, Path("/workspace"), process_fd)

    def connect(self, port: int) -> socket.socket:
        return self._in_its_network(lambda: loopback.connect(port))

    def listen(self, port: int) -> socket.socket:
        return self._in_its_network(lambda: loopback.listen(port))

    def close(self) -> None:
        """All that was started in the container ends with it."""

    def _in_its_network(self, make: Callable[[], socket.socket]) -> socket.socket:
        """A socket stays in the namespace where it was made. The thread that went there ends."""

        def enter_and_make() -> socket.socket:
            enter_namespace(process_fd, "net")
            return make()

        with self._first_process() as process_fd, ThreadPoolExecutor(1) as thread:
            return thread.submit(enter_and_make).result()

    @cached_property
    def _container(self) -> dict[str, Any]:
        with self._engine.api() as api:
            return dict(api.inspect_container(self._name))

    @contextmanager
    def _first_process(self) -> Iterator[int]:
        """Its folder in /proc. Unlike its number, an open folder never comes to stand for another process."""
        process_fd = os.open(f"/proc/{self._container['State']['Pid']}", os.O_RDONLY | os.O_DIRECTORY)
        try:
            if self._container["Id"] not in read_entry(process_fd, "cgroup"):
                raise AgentError("The workload is not running.")
            yield process_fd
        finally:
            os.close(process_fd)


class _ExecCommand(Exec):
    def __init__(self, engine: Engine, container: str, argv: Sequence[str], term: str | None) -> None:
        super().__init__(engine, container, argv, term)
        self._is_framed = term is None

    async def follow(self, emit: Emit) -> int:
        buffer = bytearray()
        while data := await self.read(PIECE_BYTES):
            for piece in _take_frames(buffer, data) if self._is_framed else [Data(data)]:
                await emit(piece)
        pause_s = 0.005
        while (state := await in_thread(self._inspect))["Running"]:  # the engine hears of the end a moment later
            await asyncio.sleep(pause_s)
            pause_s = min(2 * pause_s, 1)
        return int(state["ExitCode"])

    def end_input(self) -> None:
        if self._is_framed:
            with suppress(OSError):
                self._stream.shutdown(socket.SHUT_WR)

    def _inspect(self) -> dict[str, Any]:
        with self._engine.api() as api:
            return dict(api.exec_inspect(self._id))


def _take_frames(buffer: bytearray, received: bytes) -> list[Data]:
    """The whole ones. Those of one stream that follow each other are joined, since the engine's are small."""
    buffer += received
    runs: list[tuple[int, bytearray]] = []
    while len(buffer) >= _FRAME.size:
        stream, size_bytes = _FRAME.unpack_from(buffer)
        if len(buffer) < (end := _FRAME.size + size_bytes):
            break
        if not runs or runs[-1][0] != stream:
            runs.append((stream, bytearray()))
        runs[-1][1].extend(buffer[_FRAME.size : end])
        del buffer[:end]
    return [Data(bytes(content), is_stderr=stream == _STDERR) for stream, content in runs]
