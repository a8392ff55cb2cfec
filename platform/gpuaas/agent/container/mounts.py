"""The node's mounts. Asking the kernel's table never waits for a file server, as asking a folder would."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from gpuaas.agent.errors import AgentError
from gpuaas.agent.programs import run_program
from gpuaas.agent.storage import sources
from gpuaas.protocol.node import Source


class Mount(NamedTuple):
    device: bytes
    point: Path


def table() -> list[Mount]:
    rows = [line.split(b" ") for line in Path("/proc/self/mountinfo").read_bytes().split(b"\n") if line]
    return [Mount(row[2], Path(os.fsdecode(re.sub(rb"\\([0-7]{3})", _unescaped, row[4])))) for row in rows]


def points() -> set[Path]:
    return {mount.point for mount in table()}


def mount_remote(source: Source, target: Path) -> None:
    options = ",".join(filter(None, [source.options, "nodev", "nosuid"]))
    _run("mount", "-t", source.kind, "-o", options, "--source", source.location, "--target", target)
    if target not in points():  # options such as bg and nofail hide a failure
        raise AgentError(f"{source.location} did not get mounted.")


def bind(folder: Path, target: Path, *, read_only: bool = False) -> None:
    """With all that is mounted inside it, where older engines would leave a read-only folder writable."""
    _run("mount", "--rbind", "--make-rprivate", folder, target)
    for point in points():
        if point.is_relative_to(target):
            _run("mount", "-o", f"remount,bind,nodev,nosuid{',ro' if read_only else ''}", point)


def unmount(point: Path) -> None:
    """Lazily, so that neither a file server nor an operator's shell in the folder keeps the GPUs booked."""
    while point in points():
        _run("mount", "--make-rprivate", point)  # or the original of a copy would lose its inner mounts too
        _run("umount", "--lazy", "--internal-only", point)


def _run(program: str, *arguments: str | Path) -> None:
    run_program(program, "--no-canonicalize", *arguments, timeout_s=sources.PATIENCE_S)


def _unescaped(match: re.Match[bytes]) -> bytes:
    return bytes([int(match[1], 8)])
