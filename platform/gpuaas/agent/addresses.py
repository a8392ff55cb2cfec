"""What the routing table says. Connecting a UDP socket sends nothing."""

import socket
from contextlib import suppress
from ipaddress import IPv4Address
from urllib.parse import urlsplit

_IP_MTU = 14
_ANY_PORT = 9


def address_toward(server: str | None) -> IPv4Address | None:
    with suppress(OSError, UnicodeError), socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.connect((urlsplit(server or "").hostname or "localhost", _ANY_PORT))
        address = IPv4Address(probe.getsockname()[0])
        return None if address.is_loopback else address
    return None


def is_own(address: IPv4Address) -> bool:
    """An address that a router translates is not."""
    with suppress(OSError), socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind((str(address), 0))
        return True
    return False


def mtu_toward(address: IPv4Address) -> int:
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.connect((str(address), _ANY_PORT))
        return probe.getsockopt(socket.IPPROTO_IP, _IP_MTU)
