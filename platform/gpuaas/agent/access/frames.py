"""How messages and a command's bytes share a channel: a kind, a length, and that many bytes."""

import struct
from dataclasses import dataclass

from pydantic import ValidationError

from gpuaas.agent.access.pipes import Pipe
from gpuaas.protocol.tunnel import TunnelMessage, tunnel_messages

_HEADER = struct.Struct("!BI")
_MESSAGE, _DATA, _ERRORS = range(3)
_MAX_FRAME_BYTES = 1 << 20


@dataclass(frozen=True)
class Data:
    content: bytes
    is_stderr: bool = False


async def send(pipe: Pipe, frame: Data | TunnelMessage) -> None:
    if isinstance(frame, Data):
        kind, content = _ERRORS if frame.is_stderr else _DATA, frame.content
    else:
        kind, content = _MESSAGE, frame.model_dump_json().encode()
    await pipe.write(_HEADER.pack(kind, len(content)) + content)


async def receive(pipe: Pipe) -> Data | TunnelMessage | None:
    """None at the end, and for what cannot be understood, which ends the channel too."""
    try:
        kind, size_bytes = _HEADER.unpack(await _read_exactly(pipe, _HEADER.size))
        if size_bytes > _MAX_FRAME_BYTES:
            return None
        content = await _read_exactly(pipe, size_bytes)
        return tunnel_messages.validate_json(content) if kind == _MESSAGE else Data(content, kind == _ERRORS)
    except (EOFError, ValidationError):
        return None


async def _read_exactly(pipe: Pipe, size_bytes: int) -> bytes:
    pieces = []
    while size_bytes:
        if not (piece := await pipe.read(size_bytes)):
            raise EOFError
        pieces.append(piece)
        size_bytes -= len(piece)
    return b"".join(pieces)
