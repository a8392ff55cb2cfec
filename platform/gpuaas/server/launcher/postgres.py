"""The embedded PostgreSQL."""

import os
import pwd
import shutil
import signal
import sys
import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path

import psycopg
from psycopg import sql

from gpuaas.server.launcher.errors import LaunchError
from gpuaas.server.launcher.ports import LOOPBACK
from gpuaas.server.launcher.postgres_binaries import find_bin_dir
from gpuaas.server.launcher.program import Account, Program
from gpuaas.server.launcher.supervisor import Supervisor

_ROLE = _DATABASE = "gpuaas"
_RECOVERY_TIMEOUT_S = 300
_SETTINGS = {
    "listen_addresses": LOOPBACK,
    "unix_socket_directories": "",
    "max_connections": "200",
    "timezone": "UTC",
    # Errors reach the client that caused them. Logged here, they would quote rows and statements.
    "log_min_messages": "fatal",
    "log_min_error_statement": "panic",
    "log_line_prefix": "",
}
_WITHOUT_DURABILITY = {"fsync": "off", "synchronous_commit": "off", "full_page_writes": "off"}


@dataclass(frozen=True)
class Postgres:
    home: Path
    port: int
    password: str = field(repr=False)
    durable: bool = True

    def url(self, database: str = _DATABASE) -> str:
        return f"postgresql://{_ROLE}:{self.password}@{LOOPBACK}:{self.port}/{database}"

    def start(self, supervisor: Supervisor) -> None:
        """Makes the cluster if there is none, and returns once it accepts connections."""
        self.home.mkdir(mode=0o700, exist_ok=True)
        account = _take_account(self.home)
        major = cluster_major(self.home)
        bin_dir = find_bin_dir(major, account)
        home_as_seen, inherited_fds = _way_in(self.home, account)
        settings = {**_SETTINGS, "port": str(self.port), **({} if self.durable else _WITHOUT_DURABILITY)}
        server = Program(
            "postgres",
            [str(bin_dir / "postgres"), "-D", f"{home_as_seen}/data", *(f"--{k}={v}" for k, v in settings.items())],
            stop_signal=signal.SIGINT,  # SIGTERM would wait for every client to leave
            stop_timeout_s=60,
            account=account,
            cwd=Path("/"),
            inherited_fds=inherited_fds,
        )
        if major is None:
            self._make_cluster(supervisor, server, bin_dir, home_as_seen)
        supervisor.start(server)
        supervisor.wait_until(lambda: self._is_ready(supervisor), what="PostgreSQL", timeout_s=_RECOVERY_TIMEOUT_S)
        self.create_database(_DATABASE)

    def create_database(self, name: str) -> None:
        try:
            connection = psycopg.connect(self.url("postgres"), autocommit=True)
        except psycopg.OperationalError as error:
            raise LaunchError(
                f"The embedded PostgreSQL refused the connection: {error}\n"
                "If the data folder's secrets.json was lost or replaced, restore it from a backup."
            ) from None
        with connection:
            if not connection.execute("SELECT FROM pg_database WHERE datname = %s", [name]).rowcount:
                connection.execute(sql.SQL("CREATE DATABASE {}").format(sql.Identifier(name)))

    def _make_cluster(self, supervisor: Supervisor, server: Program, bin_dir: Path, home_as_seen: Path) -> None:
        # Made under another name, so that an interrupted initdb leaves nothing that looks like a cluster.
        shutil.rmtree(self.home / "draft", ignore_errors=True)
        with tempfile.NamedTemporaryFile("w", dir=self.home) as password_file:
            password_file.write(self.password)
            password_file.flush()
            if server.account:
                os.fchown(password_file.fileno(), server.account.uid, server.account.gid)
            argv = [
                str(bin_dir / "initdb"),
                f"--pgdata={home_as_seen}/draft",
                f"--username={_ROLE}",
                f"--pwfile={home_as_seen / Path(password_file.name).name}",
                "--auth=scram-sha-256",
                "--encoding=UTF8",
                "--locale=C.UTF-8" if sys.platform == "linux" else "--locale=en_US.UTF-8",
                *([] if self.durable else ["--no-sync"]),
            ]
            supervisor.run(replace(server, name="initdb", argv=argv, quiet=True, stop_timeout_s=5))
        (self.home / "draft").rename(self.home / "data")

    def _is_ready(self, supervisor: Supervisor) -> bool:
        """Reads the status as pg_ctl does: trying to connect would log a FATAL line for each early attempt."""
        try:
            lines = (self.home / "data" / "postmaster.pid").read_text().splitlines()
        except FileNotFoundError:
            return False
        return len(lines) > 7 and int(lines[0]) in supervisor.pids and lines[7].strip() == "ready"


def cluster_major(home: Path) -> int | None:
    """The major version that made the cluster, which is the only one that can open it."""
    try:
        return int((home / "data" / "PG_VERSION").read_text())
    except FileNotFoundError:
        return None


def _take_account(home: Path) -> Account | None:
    """PostgreSQL refuses to run as root, so root gives `home` to an unprivileged account."""
    if os.geteuid() != 0:
        return None
    if (owner := home.stat()).st_uid != 0:
        return Account(owner.st_uid, owner.st_gid)
    for name in ("postgres", "nobody"):
        try:
            entry = pwd.getpwnam(name)
        except KeyError:
            continue
        # A cluster that root copied or restored has lost its owner.
        for path in [*home.rglob("*"), home]:
            os.chown(path, entry.pw_uid, entry.pw_gid, follow_symlinks=False)
        return Account(entry.pw_uid, entry.pw_gid)
    raise LaunchError(
        "PostgreSQL does not run as root, and this machine has neither a 'postgres' nor a 'nobody' account. "
        "Run gpuaas as an ordinary user, or set GPUAAS_DATABASE_URL."
    )


def _way_in(home: Path, account: Account | None) -> tuple[Path, tuple[int, ...]]:
    """The path by which `account` reaches `home`, and the descriptors that it must inherit for that.

    The folders above `home` may be closed to it. A path through an open descriptor starts below them, and grants
    nothing above. The descriptor stays open for as long as the server may need restarting.
    """
    if account is None or sys.platform != "linux":
        return home, ()
    descriptor = os.open(home, os.O_RDONLY | os.O_DIRECTORY)
    return Path(f"/proc/self/fd/{descriptor}"), (descriptor,)
