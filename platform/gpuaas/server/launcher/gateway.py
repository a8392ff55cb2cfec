"""Where the gateway listens. The launcher holds its sockets, so callers wait while it starts, and are not refused."""

import os
import re
import socket
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from gpuaas.server.launcher import ports
from gpuaas.server.launcher.data_folder import DataFolder, Mode
from gpuaas.server.launcher.errors import LaunchError

USUAL_PORTS = {"GPUAAS_SSH_PORT": 2222, "GPUAAS_GATEWAY_PORT": 8001}
_URL = re.compile(r"https?://([a-z0-9-]+\.)*[a-z][a-z0-9-]*(:[1-9][0-9]{0,4})?")


@dataclass(frozen=True)
class Listeners:
    ssh: socket.socket
    http: socket.socket

    @classmethod
    def for_install(cls, folder: DataFolder, host: str) -> Self:
        """A demo takes free ports of loopback, whatever the settings say."""
        if folder.mode() is Mode.DEMO:
            return cls(*(_as_last_time(folder, name, ports.LOOPBACK, None) for name in USUAL_PORTS))
        hosts = (os.environ.get("GPUAAS_SSH_LISTEN") or host, host)
        return cls(
            *(
                _on_set_port(name, where) if os.environ.get(name) else _as_last_time(folder, name, where, usual)
                for (name, usual), where in zip(USUAL_PORTS.items(), hosts, strict=True)
            )
        )

    @classmethod
    def on_set_ports(cls, host: str) -> Self:
        return cls(
            _on_set_port("GPUAAS_SSH_PORT", os.environ.get("GPUAAS_SSH_LISTEN") or host),
            _on_set_port("GPUAAS_GATEWAY_PORT", host),
        )

    def settings(self, folder: DataFolder) -> dict[str, str]:
        ssh_port, http_port = self.ssh.getsockname()[1], self.http.getsockname()[1]
        if folder.mode() is Mode.DEMO:
            return {**gateway_settings(ssh_port, http_port, {}), "GPUAAS_SSH_HOST": ports.LOOPBACK}
        return gateway_settings(ssh_port, http_port, os.environ)


def gateway_settings(ssh_port: int, http_port: int, given: Mapping[str, str]) -> dict[str, str]:
    url = given.get("GPUAAS_GATEWAY_URL", "").rstrip("/").lower() or f"http://localhost:{http_port}"
    if not _URL.fullmatch(url):
        raise LaunchError(
            f"GPUAAS_GATEWAY_URL is {url!r}, under which there can be no hostnames. "
            "Give a scheme and a domain with no path and no *, such as https://example-apps.com."
        )
    return {"GPUAAS_SSH_PORT": str(ssh_port), "GPUAAS_GATEWAY_URL": url}


def set_port(variable: str) -> int:
    text = os.environ.get(variable) or str(USUAL_PORTS[variable])
    if not (text.isascii() and text.isdigit() and 0 < int(text) < 65_536):
        raise LaunchError(f"{variable} is {text!r}, which is not a port. Give a number from 1 to 65535.")
    return int(text)


def _on_set_port(variable: str, host: str) -> socket.socket:
    return ports.reserve(host, set_port(variable), chosen_with=variable)


def _as_last_time(folder: DataFolder, variable: str, host: str, usual: int | None) -> socket.socket:
    """People's SSH settings hold the port, so it changes only if another program has taken it."""
    note = folder.root / variable.removeprefix("GPUAAS_").lower().replace("_", "-")
    with suppress(FileNotFoundError, ValueError, OverflowError, LaunchError):
        return ports.reserve(host, int(note.read_text()))
    listener = None
    with suppress(LaunchError):
        listener = ports.reserve(host, usual) if usual else None
    listener = listener or ports.reserve(host, ports.free_port(), chosen_with=variable)
    note.write_text(f"{listener.getsockname()[1]}\n")
    return listener
