"""Where PostgreSQL and Redis come from: a configured URL, else an embedded server."""

import os

from gpuaas.server.launcher.credentials import Credentials
from gpuaas.server.launcher.data_folder import DataFolder
from gpuaas.server.launcher.errors import LaunchError
from gpuaas.server.launcher.ports import free_port
from gpuaas.server.launcher.postgres import Postgres, cluster_major
from gpuaas.server.launcher.redis import Redis
from gpuaas.server.launcher.supervisor import Supervisor

_SCHEMES = {"GPUAAS_DATABASE_URL": ("postgresql", "postgres"), "GPUAAS_REDIS_URL": ("redis", "rediss")}


def configured_urls() -> dict[str, str]:
    urls = {variable: os.environ[variable] for variable in _SCHEMES if os.environ.get(variable)}
    for variable, url in urls.items():
        if url.partition("://")[0] not in _SCHEMES[variable]:
            # The value is left out of the message: it holds a password.
            raise LaunchError(
                f"{variable} must start with {_SCHEMES[variable][0]}://. Correct it, or unset it to have "
                "`gpuaas up` run its own server."
            )
    return urls


def both_configured() -> bool:
    return len(configured_urls()) == len(_SCHEMES)


def note_external_database(folder: DataFolder) -> None:
    (folder.root / "external-database").touch()


def start_stores(folder: DataFolder, credentials: Credentials, supervisor: Supervisor) -> dict[str, str]:
    """Starts those that are not configured, and returns the variables that locate both."""
    urls = configured_urls()
    if "GPUAAS_DATABASE_URL" in urls:
        note_external_database(folder)
    else:
        _refuse_to_start_empty(folder)
        postgres = Postgres(folder.postgres_home, free_port(), credentials.postgres_password)
        postgres.start(supervisor)
        urls["GPUAAS_DATABASE_URL"] = postgres.url()
    if "GPUAAS_REDIS_URL" not in urls:
        redis = Redis(folder.root / "redis", free_port(), credentials.redis_password)
        redis.start(supervisor)
        urls["GPUAAS_REDIS_URL"] = redis.url()
    return urls


def _refuse_to_start_empty(folder: DataFolder) -> None:
    """A forgotten variable must not look like a lost database, nor pass an audit of an empty one."""
    marker = folder.root / "external-database"
    if marker.exists() and cluster_major(folder.postgres_home) is None:
        raise LaunchError(
            "This install keeps its data in an external PostgreSQL, but GPUAAS_DATABASE_URL is not set. "
            f"Set it again, or delete {marker} to start with an empty embedded database."
        )
