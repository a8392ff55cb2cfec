"""Sockets on the localhost of the calling thread's network namespace."""

import hashlib
import socket
from collections.abc import Sequence
from contextlib import suppress

ADDRESSES = ("127.0.0.1", "::1")
_CONNECT_TIMEOUT_S = 10


def connect(port: int, addresses: Sequence[str] = ADDRESSES) -> socket.socket:
    for address in addresses:
        with suppress(OSError):  # refused, or there is no IPv6
            return socket.create_connection((address, port), _CONNECT_TIMEOUT_S)
    raise ConnectionRefusedError


def listen(port: int) -> socket.socket:
    return socket.create_server((ADDRESSES[0], port))


def own_address(workload_id: str) -> str:
    """The process runtime's workloads share the machine's ports. One that listens here has them to itself."""
    digest = hashlib.sha256(workload_id.encode()).digest()
    return "127." + ".".join(str(1 + byte % 254) for byte in digest[:3])
