"""Where a webhook may be aimed: public addresses, and the networks that the operator has allowed."""

import socket
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

import httpx
from django.conf import settings

Address = IPv4Address | IPv6Address

_GLOBAL_UNICAST_6 = ip_network("2000::/3")  # leaves out mapped, translated and site-local forms of private addresses
_PUBLIC_ONLY_IN_NAME = [
    ip_network("168.63.129.16/32"),  # Azure's service for its own machines
    ip_network("192.0.0.0/24"),  # has a cloud's metadata service, and older Pythons call most of it global
    ip_network("2002::/16"),  # 6to4, which wraps any IPv4 address
]


class Refused(Exception):
    """In a sentence for the webhook's owner."""


def checked_url(text: str) -> httpx.URL:
    """Makes no look-up: what a name stands for can change, so `resolve` checks it before every attempt."""
    try:
        url = httpx.URL(text)
        host = url.host
    except (httpx.InvalidURL, UnicodeError):
        raise Refused("This is not a URL. One looks like https://example.com/hooks/gpuaas.") from None
    if url.scheme not in ("http", "https") or not host:
        raise Refused("It must begin with https:// or http://, and name a host.")
    if url.userinfo:
        raise Refused("It must not have a user or a password in it. Check each delivery's signature instead.")
    if url.port is not None and not 0 < url.port < 65_536:
        raise Refused("Its port must be from 1 to 65535.")
    with suppress(ValueError):
        _require_allowed(host, ip_address(host))
    return url


def resolve(url: httpx.URL) -> list[Address]:
    """The caller connects to these, and not to the name, which could stand for another address by then."""
    try:
        found = socket.getaddrinfo(url.raw_host.decode(), None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise Refused(f"The name {url.host} could not be looked up.") from None
    addresses = list(dict.fromkeys(ip_address(each[4][0]) for each in found))
    for address in addresses:
        _require_allowed(url.host, address)
    return addresses


def _require_allowed(host: str, address: Address) -> None:
    if not (_is_public(address) or any(address in network for network in settings.WEBHOOK_ALLOWED_NETWORKS)):
        raise Refused(f"{host} is not a public address. Only the operator can allow webhooks to a private network.")


def _is_public(address: Address) -> bool:
    if address.version == 6 and address not in _GLOBAL_UNICAST_6:
        return False
    return address.is_global and not address.is_multicast and not any(address in each for each in _PUBLIC_ONLY_IN_NAME)
