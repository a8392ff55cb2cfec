"""The embedded Valkey or Redis."""

import shutil
from dataclasses import dataclass, field
from pathlib import Path

from gpuaas.server.launcher import conda
from gpuaas.server.launcher.ports import LOOPBACK, is_listening
from gpuaas.server.launcher.private_files import write_private
from gpuaas.server.launcher.program import Program
from gpuaas.server.launcher.supervisor import Supervisor


@dataclass(frozen=True)
class Redis:
    home: Path
    port: int
    password: str = field(repr=False)

    def url(self) -> str:
        return f"redis://:{self.password}@{LOOPBACK}:{self.port}/0"

    def start(self, supervisor: Supervisor) -> None:
        """Starts it empty: it holds only wake-ups, live data and caches, so nothing is saved."""
        self.home.mkdir(mode=0o700, exist_ok=True)
        config = self.home / "redis.conf"
        write_private(config, f'bind {LOOPBACK}\nport {self.port}\nrequirepass {self.password}\nsave ""\n')
        supervisor.start(Program("redis", [_find_server(), str(config)], cwd=self.home, quiet=True))
        supervisor.wait_until(lambda: is_listening(LOOPBACK, self.port), what="Redis", timeout_s=60)


def _find_server() -> str:
    if on_machine := shutil.which("valkey-server") or shutil.which("redis-server"):
        return str(Path(on_machine).absolute())
    alternative = "install Valkey or Redis, or set GPUAAS_REDIS_URL"
    return str(conda.fetch("valkey", "valkey-server", alternative=alternative) / "valkey-server")
