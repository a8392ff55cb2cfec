"""An install's generated secrets."""

import base64
import json
import os
import secrets
from dataclasses import asdict, dataclass, replace

from cryptography.fernet import Fernet

from gpuaas.server.launcher.data_folder import DataFolder
from gpuaas.server.launcher.errors import LaunchError
from gpuaas.server.launcher.private_files import write_private


@dataclass(frozen=True, repr=False)
class Credentials:
    postgres_password: str
    redis_password: str
    # None where the environment supplied the key: whoever keeps it there does not want it on disk.
    secret_key: str | None
    encryption_key: str | None


def create_credentials(folder: DataFolder) -> None:
    """Does nothing if the folder has them. Call it with the folder locked."""
    path = folder.root / "secrets.json"
    if path.exists():
        return
    fernet_key = base64.urlsafe_b64encode(secrets.token_bytes(32)).decode()
    generated = Credentials(
        postgres_password=secrets.token_hex(24),
        redis_password=secrets.token_hex(24),
        secret_key=None if os.environ.get("GPUAAS_SECRET_KEY") else secrets.token_urlsafe(50),
        encryption_key=None if os.environ.get("GPUAAS_ENCRYPTION_KEY") else fernet_key,
    )
    write_private(path, json.dumps(asdict(generated), indent=2) + "\n")


def load_credentials(folder: DataFolder) -> Credentials:
    """Both keys are set in the result; those in the environment win."""
    path = folder.root / "secrets.json"
    try:
        stored = Credentials(**json.loads(path.read_text()))
    except (FileNotFoundError, ValueError, TypeError):
        raise LaunchError(f"{path} is missing or damaged. Restore it from a backup.") from None
    secret_key = _key("GPUAAS_SECRET_KEY", stored.secret_key)
    encryption_key = _key("GPUAAS_ENCRYPTION_KEY", stored.encryption_key)
    try:
        Fernet(encryption_key)
    except ValueError:
        raise LaunchError(
            "GPUAAS_ENCRYPTION_KEY must be 32 bytes in base64. Make one with: openssl rand -base64 32"
        ) from None
    return replace(stored, secret_key=secret_key, encryption_key=encryption_key)


def _key(variable: str, stored: str | None) -> str:
    if key := os.environ.get(variable) or stored:
        return key
    raise LaunchError(
        f"{variable} is not set. This install was first started with it set, so the data folder holds no copy. "
        "Set it to the same value again."
    )
