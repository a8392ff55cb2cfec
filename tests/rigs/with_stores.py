"""`python -m tests.rigs.with_stores COMMAND...` runs a command against a throwaway PostgreSQL and Redis."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.rigs.stores import django_settings, new_postgres, new_redis, running


def main(command: list[str]) -> int:
    with tempfile.TemporaryDirectory(prefix="gpuaas-stores-") as folder:
        postgres, redis = new_postgres(Path(folder)), new_redis(Path(folder))
        settings = django_settings(Path(folder), postgres, redis)
        with running(postgres), running(redis):
            return subprocess.call(command, env={**os.environ, **settings})


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
