"""The command line."""

import argparse
import os
import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit


@dataclass(frozen=True)
class Simulation:
    count: int
    model: str
    memory_mib: int


@dataclass(frozen=True)
class Options:
    state_dir: Path
    server: str
    token: str | None
    name: str | None
    runtime: Literal["container", "process"]
    engine: str | None
    simulate: Simulation | None
    cpus: float | None
    memory_gib: float | None
    disk_gib: float | None
    volume_gib: float | None
    address: IPv4Address | None
    allow_network: list[IPv4Network]
    spot_notices: str | None
    shutdown_after_s: float | None  # set on a rented node
    shutdown_command: list[str] | None  # set with it
    check: bool
    join_only: bool


def parse_options(argv: Sequence[str] | None) -> Options:
    parser = argparse.ArgumentParser(
        prog="python -m gpuaas.agent", description="Runs gpuaas workloads on this machine.", allow_abbrev=False
    )
    add = parser.add_argument
    add("--state-dir", required=True, type=lambda text: Path(text).resolve(), metavar="DIR", help="the agent's folder")
    add("--server", type=_server, metavar="URL", help="the gpuaas server")
    # Taken out of the environment, so that no child inherits it.
    add("--token", default=os.environ.pop("GPUAAS_JOIN_TOKEN", None), help="join token (default: $GPUAAS_JOIN_TOKEN)")
    add("--name", type=_name, help="the node's name (default: the host name)")
    add("--runtime", choices=["container", "process"], default="container", help="process is for the demo only")
    add("--engine", type=_engine, metavar="unix://SOCKET", help="the container engine (default: Docker, else Podman)")
    add("--simulate", type=_simulation, metavar="COUNTxMODEL:MEMORY_MIB", help="report made-up GPUs")
    add("--cpus", type=_amount, metavar="N", help="CPU cores that workloads may use")
    add("--memory-gib", type=_amount, metavar="N", help="memory that workloads may use")
    add("--disk-gib", type=_amount, metavar="N", help="disk that workspaces may use")
    add("--volume-gib", type=_amount_or_zero, metavar="N", help="disk that node-local volumes may use")
    add("--address", type=_address, metavar="IPV4", help="where other nodes reach this one")
    add("--allow-network", type=_network, action="append", default=[], metavar="CIDR", help="open a private range")
    add("--spot-notices", type=_server, metavar="URL", help="the metadata service to poll for spot notices")
    add("--shutdown-after-s", type=_amount, metavar="N", help="power off when removed, or this long without the server")
    add("--shutdown-command", type=_command, metavar="COMMAND", help="how to power off, with --shutdown-after-s")
    add("--check", action="store_true", help="check this machine, print the findings and exit")
    add("--join-only", action="store_true", help="check this machine, join and exit")
    options = Options(**vars(parser.parse_args(argv)))
    if not options.server and not options.check:
        parser.error("--server is required")
    if bool(options.shutdown_after_s) != bool(options.shutdown_command):
        parser.error("--shutdown-after-s and --shutdown-command go together: give both, or neither")
    return options


def _server(text: str) -> str:
    try:
        parts = urlsplit(text)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise argparse.ArgumentTypeError("must be an address such as https://gpus.example.com")
    return text.rstrip("/")


def _name(text: str) -> str:
    if not (1 <= len(text.strip()) <= 100 and text.isprintable()):
        raise argparse.ArgumentTypeError("must be one line of 1 to 100 characters")
    return text.strip()


def _engine(text: str) -> str:
    if not text.startswith("unix:///"):
        raise argparse.ArgumentTypeError("must be a local socket, such as unix:///var/run/docker.sock")
    return text


def _simulation(text: str) -> Simulation:
    match = re.fullmatch(r"(\d{1,2})x(.+):(\d{1,7})", text)
    if not match or not 1 <= int(match[1]) <= 64 or int(match[3]) == 0:
        raise argparse.ArgumentTypeError("must look like '8xNVIDIA H100 80GB HBM3:81559', with 1 to 64 GPUs")
    return Simulation(int(match[1]), _name(match[2]), int(match[3]))


def _amount(text: str) -> float:
    if not re.fullmatch(r"\d{1,6}(\.\d+)?", text) or float(text) == 0:
        raise argparse.ArgumentTypeError("must be a number above 0 and below a million")
    return float(text)


def _amount_or_zero(text: str) -> float:
    return 0 if text == "0" else _amount(text)


def _address(text: str) -> IPv4Address:
    with suppress(ValueError):
        address = IPv4Address(text)
        if not (address.is_loopback or address.is_unspecified or address.is_multicast or address.is_reserved):
            return address
    raise argparse.ArgumentTypeError("must be an IPv4 address that other nodes can reach, such as 10.0.0.5")


def _command(text: str) -> list[str]:
    if not (words := shlex.split(text)):
        raise argparse.ArgumentTypeError("must be a program and its arguments, such as 'systemctl poweroff'")
    return words


def _network(text: str) -> IPv4Network:
    try:
        return IPv4Network(text, strict=False)
    except ValueError:
        raise argparse.ArgumentTypeError("must be an IPv4 range, such as 10.20.0.0/16") from None
