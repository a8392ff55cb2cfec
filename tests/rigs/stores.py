"""A throwaway PostgreSQL and Redis, run by the launcher's own code."""

import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gpuaas.server.launcher.ports import free_port
from gpuaas.server.launcher.postgres import Postgres
from gpuaas.server.launcher.redis import Redis
from gpuaas.server.launcher.supervisor import Supervisor


def new_postgres(folder: Path) -> Postgres:
    return Postgres(folder / "postgres", free_port(), secrets.token_hex(16), durable=False)


def new_redis(folder: Path) -> Redis:
    return Redis(folder / "redis", free_port(), secrets.token_hex(16))


@contextmanager
def running(store: Postgres | Redis) -> Iterator[None]:
    with tempfile.TemporaryDirectory(prefix="gpuaas-pids-") as run_dir:
        supervisor = Supervisor(Path(run_dir))
        try:
            store.start(supervisor)
            yield
        finally:
            supervisor.stop()
