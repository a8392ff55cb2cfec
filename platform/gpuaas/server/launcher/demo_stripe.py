"""Points a demo at its own stand-in for Stripe."""

import secrets
from contextlib import suppress

from gpuaas.server.launcher import ports
from gpuaas.server.launcher.data_folder import DataFolder
from gpuaas.server.launcher.errors import LaunchError


def new_settings(folder: DataFolder) -> dict[str, str]:
    return {
        "GPUAAS_STRIPE_SECRET_KEY": f"sk_demo_{secrets.token_hex(16)}",
        "GPUAAS_STRIPE_WEBHOOK_SECRET": f"whsec_{secrets.token_hex(16)}",
        "GPUAAS_STRIPE_API_URL": f"http://{ports.LOOPBACK}:{_port(folder)}",
    }


def _port(folder: DataFolder) -> int:
    """That of the last start if it is free, so that a checkout page which was left open still works."""
    note = folder.root / "stripe-port"
    with suppress(FileNotFoundError, ValueError, LaunchError):
        port = int(note.read_text())
        ports.reserve(ports.LOOPBACK, port).close()
        return port
    port = ports.free_port()
    note.write_text(f"{port}\n")
    return port
