"""The nftables rules around tenants' networks.

They sit in a table of their own. A packet has to pass every table, so the engine's rules cannot undo these.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from ipaddress import IPv4Address, IPv4Network
from pathlib import Path

from gpuaas.agent.programs import run_program
from gpuaas.protocol.node import RANKS_PORT, Gang

BRIDGE_PREFIX = "gpuaas-"
# Link-local holds most clouds' metadata service. Alibaba's and Azure's host services lie outside it.
METADATA = ["169.254.0.0/16", "100.100.100.200", "168.63.129.16"]
PRIVATE = [
    *("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10"),
    *("0.0.0.0/8", "127.0.0.0/8", "192.0.0.0/24", "198.18.0.0/15", "224.0.0.0/3"),
]
_RESOLVER_FILES = (Path("/etc/resolv.conf"), Path("/run/systemd/resolve/resolv.conf"))
_DELETE = "table inet gpuaas\ndelete table inet gpuaas\n"  # declared first, since deleting a missing table fails
_DNS = "meta l4proto { tcp, udp } th dport 53"
_REFUSE = "reject with icmpx type admin-prohibited"


def ruleset(
    bridges: Iterable[str], allowed: Iterable[IPv4Network], resolvers: Iterable[IPv4Address], gangs: Iterable[Gang] = ()
) -> str:
    """Replaces the table in one step. The first rule that matches decides, so the order is the policy."""
    tenants = f'"{BRIDGE_PREFIX}*"'
    chains = {
        # Before NAT, which would give a tenant's packet the address of a node, or hand a node's packet to a tenant.
        "arriving": [
            "type filter hook prerouting priority -300; policy accept",
            f"iifname {tenants} udp dport {RANKS_PORT} drop",
            f"udp dport {RANKS_PORT} fib daddr type {{ local, broadcast, multicast }} jump ranks",
        ],
        "ranks": [*map(_from_peers, gangs), "drop"],
        "input": [
            "type filter hook input priority -10; policy accept",
            f"iifname != {tenants} accept",
            "ct direction reply accept",
            f"fib daddr . iif type local {_DNS} accept",  # Podman's name server, on the tenant's own gateway
            _REFUSE,
        ],
        "forward": [
            "type filter hook forward priority -10; policy accept",
            *(f'iifname "{bridge}" oifname "{bridge}" accept' for bridge in bridges),
            f"iifname {tenants} oifname {tenants} {_REFUSE}",
            f"iifname {tenants} jump outbound",
            f"oifname {tenants} ct state != {{ established, related }} drop",
        ],
        "outbound": [
            f"meta nfproto ipv6 {_REFUSE}",
            *(f"ip daddr {resolver} {_DNS} accept" for resolver in resolvers),
            f"ip daddr {{ {', '.join(METADATA)} }} {_REFUSE}",
            *(f"ip daddr {network} accept" for network in allowed),
            f"ip daddr {{ {', '.join(PRIVATE)} }} {_REFUSE}",
        ],
    }
    body = "".join(f"chain {name} {{\n" + "\n".join(rules) + "\n}\n" for name, rules in chains.items())
    return f"{_DELETE}table inet gpuaas {{\n{body}}}\n"


def apply(
    bridges: Iterable[str], gangs: Iterable[Gang], allowed: Iterable[IPv4Network], *, dry_run: bool = False
) -> None:
    rules = ruleset(bridges, allowed, _resolvers(), gangs)
    run_program("nft", *(["--check"] if dry_run else []), "-f", "-", stdin=rules)


def remove() -> None:
    run_program("nft", "-f", "-", stdin=_DELETE)


def _from_peers(gang: Gang) -> str:
    """A VXLAN's number is the 24 bits that begin 96 bits into the UDP packet."""
    nodes = ", ".join(sorted({str(address) for address in gang.node_addresses}))
    return f"@th,96,24 {gang.network} ip saddr {{ {nodes} }} notrack accept"


def _resolvers() -> list[IPv4Address]:
    """Docker sends a container's queries to these from the container's own address."""
    found = set()
    for file in _RESOLVER_FILES:
        with suppress(OSError, ValueError):
            found |= {
                IPv4Address(text) for text in re.findall(r"(?m)^nameserver\s+([\d.]+)\s", file.read_text() + "\n")
            }
    return sorted(address for address in found if not address.is_loopback)
