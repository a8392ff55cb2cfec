"""Finds a PostgreSQL to run."""

import os
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

from gpuaas.server.launcher import conda
from gpuaas.server.launcher.errors import LaunchError
from gpuaas.server.launcher.program import Account, bare_environment

_OLDEST_MAJOR = 14  # Django 5.2 supports none before it
_DOWNLOADED_MAJOR = 18
# Debian, Red Hat and Homebrew keep the server's programs off PATH.
_PACKAGED = ("usr/lib/postgresql/*/bin", "usr/pgsql-*/bin", "opt/homebrew/opt/postgresql@*/bin")


def find_bin_dir(major: int | None, account: Account | None) -> Path:
    """One that `account` can run: of the given major version, or of any supported one."""
    for bin_dir in _candidates():
        found = _major_of(bin_dir, account)
        if found and (found == major if major else found >= _OLDEST_MAJOR):
            return bin_dir
    major = major or _DOWNLOADED_MAJOR
    alternative = f"install PostgreSQL {major}, or set GPUAAS_DATABASE_URL"
    bin_dir = conda.fetch(f"postgresql-{major}", f"postgresql={major}", alternative=alternative)
    if _major_of(bin_dir, account) != major:
        who = "the unprivileged account that root runs it under" if account else "this user"
        raise LaunchError(
            f"The PostgreSQL in {bin_dir} cannot be run by {who}. "
            f"Set GPUAAS_CACHE_DIR to a folder that every user may enter, or {alternative}."
        )
    return bin_dir


def _candidates() -> Iterator[Path]:
    yield from (Path(folder, "postgres").resolve().parent for folder in os.get_exec_path())
    for pattern in _PACKAGED:
        yield from sorted(Path("/").glob(pattern), reverse=True)
    yield from reversed(conda.cached_bin_dirs("postgresql-*"))


def _major_of(bin_dir: Path, account: Account | None) -> int | None:
    if not all(os.access(bin_dir / name, os.X_OK) for name in ("initdb", "postgres")):
        return None
    try:
        result = subprocess.run(
            [bin_dir / "postgres", "--version"],
            env=bare_environment(),
            cwd="/",
            capture_output=True,
            text=True,
            user=account.uid if account else None,
            group=account.gid if account else None,
            extra_groups=[] if account else None,
        )
    except OSError:
        return None
    match = re.search(r"\(PostgreSQL\) (\d+)", result.stdout)
    return int(match[1]) if match else None
