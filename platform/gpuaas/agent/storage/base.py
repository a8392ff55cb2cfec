"""What the agent needs from a runtime's way of providing folders."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from gpuaas.protocol.node import Assignment, MountUse, VolumeRef, VolumeUse


class Storage(Protocol):
    """Every method blocks, and raises `AgentError` with a sentence that the workload's owner can read."""

    def used_mib(self, rank_id: str, volume: VolumeRef) -> int:
        """From the runtime's `prepare` until its `release`."""

    def grow(self, use: VolumeUse) -> None:
        """While it is in use."""

    def erase(self, volume: VolumeRef) -> None:
        """Returns only if the volume is known to be gone."""


def label(use: VolumeUse | MountUse) -> str:
    return f"The {_kind(use)} {use.name}"


def path_variables(assignment: Assignment, path_of: Callable[[VolumeUse | MountUse], Path | str]) -> dict[str, str]:
    uses: list[VolumeUse | MountUse] = [*assignment.volumes, *assignment.mounts]
    return {re.sub(r"[^A-Z0-9]", "_", f"gpuaas_{_kind(use)}_{use.name}".upper()): str(path_of(use)) for use in uses}


def _kind(use: VolumeUse | MountUse) -> str:
    return "volume" if isinstance(use, VolumeUse) else "mount"
