"""Programs from conda-forge, for a machine that lacks them. Also a command: `python -m ... PREFIX SPEC...`."""

import asyncio
import fcntl
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

from gpuaas.server.launcher import console, lineage
from gpuaas.server.launcher.errors import LaunchError

_PARTIAL = ".gpuaas-partial"
_COMPLETE = ".gpuaas-complete"
_READABLE_BY_ALL = 0o022  # root runs PostgreSQL under another account


def cache_dir() -> Path:
    if chosen := os.environ.get("GPUAAS_CACHE_DIR"):
        return Path(chosen).absolute()
    if os.geteuid() == 0:
        return Path("/var/cache/gpuaas")  # PostgreSQL's account cannot enter root's home
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gpuaas"


def cached_bin_dirs(name_pattern: str) -> list[Path]:
    return sorted(marker.parent / "bin" for marker in cache_dir().glob(f"{name_pattern}/{_COMPLETE}"))


def fetch(name: str, spec: str, *, alternative: str) -> Path:
    """Returns the `bin` folder of the cached package, downloading it the first time."""
    prefix = cache_dir() / name
    if not (prefix / _COMPLETE).exists():
        console.say(f"Downloading {spec} from conda-forge into {prefix} (once) ...")
        # In a process of its own: rattler's threads would make every later fork of this one unsafe.
        result = subprocess.run(
            [sys.executable, "-P", "-m", __name__, str(prefix), spec],
            capture_output=True,
            text=True,
            preexec_fn=lineage.signal_on_parent_death(signal.SIGKILL),
        )
        if result.returncode != 0:
            cause = result.stderr.strip().rpartition("\n")[2]
            raise LaunchError(
                f"{spec} is not on this machine, and downloading it failed: {cause}\n"
                f"Check the network and that {prefix.parent} (GPUAAS_CACHE_DIR) is writable, or {alternative}."
            )
    return prefix / "bin"


def _install(prefix: Path, specs: list[str]) -> None:
    import rattler  # slow to import, and needed only here

    async def solve_and_link() -> None:
        downloads = cache_dir() / "downloads"
        records = await rattler.solve(
            ["conda-forge"],
            specs,
            gateway=rattler.Gateway(cache_dir=downloads / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=downloads / "packages", show_progress=False)

    os.umask(_READABLE_BY_ALL)
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with (prefix.parent / f".{prefix.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if (prefix / _COMPLETE).exists():
            return
        if (prefix / _PARTIAL).exists():
            shutil.rmtree(prefix)
        prefix.mkdir(exist_ok=True)
        if any(prefix.iterdir()):
            sys.exit(f"{prefix} holds other files. Remove it, or choose an empty folder.")
        (prefix / _PARTIAL).touch()
        asyncio.run(solve_and_link())
        (prefix / _PARTIAL).rename(prefix / _COMPLETE)


if __name__ == "__main__":
    _install(Path(sys.argv[1]).absolute(), sys.argv[2:])
    os._exit(0)  # rattler's threads can crash the interpreter while it shuts down
