"""`python -m tests.rigs.with_stores COMMAND...` runs a command against a throwaway PostgreSQL and Redis."""

import os
import secrets
import subprocess
import sys
import tempfile
from pathlib import Path

from cryptography.fernet import Fernet

from tests.rigs.stores import new_postgres, new_redis, running


def main(command: list[str]) -> int:
    with tempfile.TemporaryDirectory(prefix="gpuaas-stores-") as folder:
        postgres, redis = new_postgres(Path(folder)), new_redis(Path(folder))
        settings = {
            "GPUAAS_DATABASE_URL": postgres.url(),
            "GPUAAS_REDIS_URL": redis.url(),
            "GPUAAS_SECRET_KEY": secrets.token_urlsafe(48),
            "GPUAAS_ENCRYPTION_KEY": Fernet.generate_key().decode(),
            "GPUAAS_DATA_DIR": folder,
        }
        with running(postgres), running(redis):
            return subprocess.call(command, env={**os.environ, **settings})


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
