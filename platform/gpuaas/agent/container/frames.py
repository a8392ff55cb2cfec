"""The engine wraps each piece of a container's output in a frame: the stream's number, padding, and a length."""

import socket
from collections.abc import Iterator

_HEADER_BYTES = 8


def unframed(stream: socket.socket) -> Iterator[bytes]:
    """Standard output and error, interleaved."""
    buffer = b""
    with stream:
        while received := stream.recv(1 << 18):
            buffer += received
            pieces, position = [], 0
            while len(buffer) - position >= _HEADER_BYTES:
                start = position + _HEADER_BYTES
                end = start + int.from_bytes(buffer[start - 4 : start], "big")
                if end > len(buffer):
                    break
                pieces.append(buffer[start:end])
                position = end
            buffer = buffer[position:]
            if pieces:
                yield b"".join(pieces)
