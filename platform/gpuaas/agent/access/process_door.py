"""The way into a rank of the process runtime, which has no isolation: the machine's files and ports are its own."""

import os
import signal
import socket
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from gpuaas.agent.access import loopback
from gpuaas.agent.access.children import PipedChild, TerminalChild, file_server
from gpuaas.agent.access.door import Command, shell_argv
from gpuaas.agent.errors import AgentError
from gpuaas.agent.process.runtime import MARK, mark_of
from gpuaas.agent.process.table import holders_of
from gpuaas.agent.rank import Rank
from gpuaas.protocol.tunnel import Terminal


class ProcessDoor:
    def __init__(self, rank: Rank, workspace: Path) -> None:
        self._rank = rank
        self._workspace = workspace

    def run(self, command: str | None, terminal: Terminal | None) -> Command:
        argv, env = shell_argv(command), self._environment()
        if terminal is None:
            return PipedChild(argv, env, self._workspace)
        return TerminalChild(argv, {**env, "TERM": terminal.name}, self._workspace, terminal.size)

    def serve_files(self, arguments: Sequence[str]) -> Command:
        return file_server(arguments, self._workspace)

    def connect(self, port: int) -> socket.socket:
        return loopback.connect(port, [loopback.own_address(self._rank.record.workload_id), *loopback.ADDRESSES])

    def listen(self, port: int) -> socket.socket:
        return loopback.listen(port)

    def close(self) -> None:
        """The rank's shim ends only its own descendants."""
        while strays := self._processes():
            for pid in strays:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)

    def _processes(self) -> list[int]:
        return holders_of(MARK, mark_of(self._rank.folder))

    def _environment(self) -> dict[str, str]:
        """It holds secrets, so it is not on disk: the rank's first process has it."""
        for pid in self._processes():
            with suppress(OSError):
                entries = os.fsdecode(Path(f"/proc/{pid}/environ").read_bytes()).split("\0")
                return dict(entry.split("=", 1) for entry in entries if "=" in entry)
        raise AgentError("The workload is not running.")
