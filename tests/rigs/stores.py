"""A throwaway PostgreSQL and Redis, run by the launcher's own code."""

import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cryptography.fernet import Fernet

from gpuaas.server.launcher.ports import free_port
from gpuaas.server.launcher.postgres import Postgres
from gpuaas.server.launcher.redis import Redis
from gpuaas.server.launcher.supervisor import Supervisor


def new_postgres(folder: Path) -> Postgres:
    return Postgres(folder / "postgres", free_port(), secrets.token_hex(16), durable=False)


def new_redis(folder: Path) -> Redis:
    return Redis(folder / "redis", free_port(), secrets.token_hex(16))


def django_settings(folder: Path, postgres: Postgres, redis: Redis) -> dict[str, str]:
    """What the launcher would put in the environment of a Django process."""
    return {
        "DJANGO_SETTINGS_MODULE": "gpuaas.server.settings",
        "GPUAAS_DATABASE_URL": postgres.url(),
        "GPUAAS_REDIS_URL": redis.url(),
        "GPUAAS_SECRET_KEY": secrets.token_urlsafe(48),
        "GPUAAS_ENCRYPTION_KEY": Fernet.generate_key().decode(),
        "GPUAAS_DATA_DIR": str(folder),
    }


@contextmanager
def running(store: Postgres | Redis) -> Iterator[None]:
    with tempfile.TemporaryDirectory(prefix="gpuaas-pids-") as run_dir:
        supervisor = Supervisor(Path(run_dir))
        try:
            store.start(supervisor)
            yield
        finally:
            supervisor.stop()
