"""Gathers the volumes and mounts of each rank in a folder of its own, for the engine to hand to the container."""

import logging
import os
import shutil
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from gpuaas.agent.container import mounts
from gpuaas.agent.container.disks import Disk
from gpuaas.agent.container.settings import bind_mount
from gpuaas.agent.errors import AgentError
from gpuaas.agent.storage import sources
from gpuaas.agent.storage.base import label
from gpuaas.protocol.node import Assignment, MountUse, Source, VolumeRef, VolumeUse

logger = logging.getLogger(__name__)


class MountedStorage:
    def __init__(self, disks: Path, points: Path) -> None:
        """`points` is outside the state folder, so that deleting that can never reach into a file server."""
        self._disks = disks
        self._points = points
        self._locks: dict[str, threading.Lock] = defaultdict(threading.Lock)  # by volume id

    def attach(self, assignment: Assignment) -> list[dict[str, Any]]:
        """Gives the mounts as the Engine API takes them."""
        folder, attached = self._points / f"rank-{assignment.rank_id}", []
        for use in assignment.volumes:
            with sources.explained(label(use)):
                attached.append(self._attach_volume(use, folder))
        for index, mount in enumerate(assignment.mounts):
            with sources.explained(label(mount)):
                attached.append(self._attach_mount(mount, self._new_point(folder, f"mount-{index}")))
        return attached

    def detach(self, rank_id: str) -> None:
        folder = self._points / f"rank-{rank_id}"
        for volume_id in [name.removeprefix("volume-") for name in _names(folder) if name.startswith("volume-")]:
            with self._disk(volume_id) as disk:
                mounts.unmount(folder / f"volume-{volume_id}")
                if not disk.is_bound():
                    disk.unmount()
        self._clear(folder)

    def used_mib(self, rank_id: str, volume: VolumeRef) -> int:
        point = self._points / f"rank-{rank_id}" / f"volume-{volume.id}"
        if point not in mounts.points():
            raise AgentError("It is not mounted.")
        return sources.folder_mib(point) if volume.source else shutil.disk_usage(point).used >> 20

    def grow(self, use: VolumeUse) -> None:
        with self._disk(use.volume.id) as disk:
            disk.grow(use.size_mib)

    def erase(self, volume: VolumeRef) -> None:
        if volume.source is None:
            with self._disk(volume.id) as disk:
                return disk.erase()
        folder = self._points / f"erasing-{volume.id}"
        try:
            sources.erase_volume(self._reach_shared(volume.source, folder), volume.id)
        finally:
            self._clear(folder)

    def erase_local(self) -> None:
        for folder in self._disks.glob("volume-*"):
            Disk(folder).erase()

    def _attach_volume(self, use: VolumeUse, folder: Path) -> dict[str, Any]:
        volume, point = use.volume, self._new_point(folder, f"volume-{use.volume.id}")
        if volume.source is None:
            try:
                self.grow(use)
            except AgentError as error:
                logger.warning("The volume %s has not grown yet: %s", volume.id, error)
            with self._disk(volume.id) as disk:
                mounts.bind(disk.mount(use.size_mib), point)
        else:
            root = self._reach_shared(volume.source, folder)
            _bind_opened(sources.answered(volume.source, lambda: sources.open_volume(root, volume.id)), point)
        return bind_mount(point, use.path)

    def _attach_mount(self, use: MountUse, point: Path) -> dict[str, Any]:
        if use.source.kind == "folder":
            _bind_opened(sources.open_mount(use.source), point, read_only=use.read_only)
        else:
            mounts.bind(self._reach(use.source, point.parent), point, read_only=use.read_only)
        sources.answered(use.source, lambda: os.statvfs(point))  # unlike a file's status, it is never cached
        return bind_mount(point, use.path, read_only=use.read_only)

    def _reach(self, source: Source, folder: Path) -> Path:
        if source.kind == "folder":
            return sources.existing_folder(source)
        point = self._new_point(folder, f"source-{len(_names(folder))}")
        mounts.mount_remote(source, point)
        return point

    def _reach_shared(self, source: Source, folder: Path) -> Path:
        """The folder under a mount that has failed looks like an empty file server."""
        root = self._reach(source, folder)
        if not any(root.is_relative_to(point) for point in mounts.points() - {Path("/")}):
            raise AgentError(f"Nothing is mounted at {source.location}, so its files would stay on this node.")
        sources.answered(source, lambda: os.statvfs(root))
        return root

    def _new_point(self, folder: Path, name: str) -> Path:
        self._points.mkdir(mode=0o700, parents=True, exist_ok=True)
        (folder / name).mkdir(parents=True, exist_ok=True)
        return folder / name

    def _clear(self, folder: Path) -> None:
        """Removes only empty folders: what is inside one may be somebody's only copy."""
        for name in _names(folder):
            mounts.unmount(folder / name)
            (folder / name).rmdir()
        with suppress(FileNotFoundError):
            folder.rmdir()

    @contextmanager
    def _disk(self, volume_id: str) -> Iterator[Disk]:
        with self._locks[volume_id]:
            yield Disk(self._disks / f"volume-{volume_id}")


def _bind_opened(fd: int, point: Path, *, read_only: bool = False) -> None:
    """Closes it. The folder's name could have been given to a link since it was opened."""
    try:
        mounts.bind(Path(f"/proc/{os.getpid()}/fd/{fd}"), point, read_only=read_only)
    finally:
        os.close(fd)


def _names(folder: Path) -> list[str]:
    return [path.name for path in folder.iterdir()] if folder.exists() else []
