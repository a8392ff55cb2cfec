"""What the gateway's requests need from a way of running ranks."""

import socket
from collections.abc import Awaitable, Callable, Sequence
from typing import Protocol

from gpuaas.agent.access.frames import Data
from gpuaas.protocol.tunnel import Terminal

Emit = Callable[[Data], Awaitable[None]]

PIECE_BYTES = 256 << 10
# Not a login shell: Debian's /etc/profile would replace the PATH that the image has set.
_SHELL = 'shell=$(command -v bash) || shell=/bin/sh; export SHELL="${SHELL:-$shell}"; exec "$shell" "$@"'


def shell_argv(command: str | None, *, before: str = "") -> list[str]:
    return ["/bin/sh", "-c", before + _SHELL, "sh", *([] if command is None else ["-c", command])]


class Command(Protocol):
    async def follow(self, emit: Emit) -> int:
        """Passes on all its output, and returns its exit code."""

    async def write(self, data: bytes) -> None: ...

    def end_input(self) -> None: ...

    async def resize(self, cols: int, rows: int) -> None: ...

    def close(self) -> None:
        """Hangs up, if it still runs."""


class Door(Protocol):
    """The way into one running rank. Its methods block, and raise `AgentError` or `OSError`."""

    def run(self, command: str | None, terminal: Terminal | None) -> Command:
        """In a shell, with the workload's environment, in its workspace."""

    def serve_files(self, arguments: Sequence[str]) -> Command:
        """Starts `gpuaas.agent.access.files` on the files that the rank sees."""

    def connect(self, port: int) -> socket.socket: ...

    def listen(self, port: int) -> socket.socket: ...

    def close(self) -> None:
        """Called once the rank has ended."""
