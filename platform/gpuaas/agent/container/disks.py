"""Workspaces and node-local volumes are file systems in sparse files: hard limits that need no quota support."""

import os
import shutil
from pathlib import Path

from gpuaas.agent.container import mounts
from gpuaas.agent.programs import run_program

# No blocks kept back for root, and no zeroing of what a sparse file already reads as zeros.
_MKFS_FLAGS = ["-q", "-F", "-m", "0", "-T", "default", "-E", "lazy_itable_init=1,lazy_journal_init=1"]
_MOUNT_OPTIONS = "loop,nodev,nosuid,discard,noinit_itable"  # discard gives deleted files' space back to the node


class Disk:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._image = folder / "disk.ext4"
        self._growing = folder / "growing"  # there while the file system may be smaller than its file
        self._mount_point = folder / "mount"
        self.files = self._mount_point / "files"  # inside the file system, so that the tenant sees no lost+found

    def mount(self, size_mib: int) -> Path:
        """The size is that of a new one."""
        # Tenants choose the modes inside, so the folders above keep the node's other users out.
        self._folder.parent.mkdir(mode=0o700, exist_ok=True)
        self._mount_point.mkdir(parents=True, exist_ok=True)
        if not self._image.exists():
            draft = self._folder / "disk.new"
            draft.write_bytes(b"")
            os.truncate(draft, size_mib << 20)
            run_program("mkfs.ext4", *_MKFS_FLAGS, draft)
            draft.rename(self._image)
        if not self._mount_point.is_mount():
            run_program("mount", "-t", "ext4", "-o", _MOUNT_OPTIONS, self._image, self._mount_point)
        if not self.files.exists():
            draft = self._mount_point / "files.new"
            draft.mkdir(exist_ok=True)
            draft.chmod(0o777)  # the image picks the user
            draft.rename(self.files)
        return self.files

    def grow(self, size_mib: int) -> None:
        if self._image.exists() and self._image.stat().st_size < size_mib << 20:
            self._growing.touch()
            os.truncate(self._image, size_mib << 20)
        if not self._growing.exists():
            return
        if device := run_program("losetup", "--noheadings", "--output=NAME", "--associated", self._image).strip():
            self.mount(size_mib)  # the kernel has the file system open, so the kernel has to do it
            run_program("losetup", "--set-capacity", device)
            run_program("resize2fs", device)
        else:
            run_program("e2fsck", "-f", "-p", self._image, harmless_codes=[1])  # 1: it has repaired something
            run_program("resize2fs", self._image)
        self._growing.unlink()

    def is_bound(self) -> bool:
        """Whether it is also mounted elsewhere."""
        table = mounts.table()
        own = {mount.device for mount in table if mount.point == self._mount_point}
        return any(mount.device in own and mount.point != self._mount_point for mount in table)

    def unmount(self) -> None:
        if self._mount_point.is_mount():
            # Lazily, or an operator's shell that sits in the folder would keep the GPUs booked.
            run_program("umount", "--lazy", self._mount_point)

    def erase(self) -> None:
        self.unmount()
        if self._folder.exists():
            shutil.rmtree(self._folder)
