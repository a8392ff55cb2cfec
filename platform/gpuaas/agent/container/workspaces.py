"""Each workspace is a file system in a sparse file: a hard limit that needs no quota support on the node."""

import os
import shutil
from pathlib import Path

from gpuaas.agent.programs import run_program

# No blocks kept back for root, and no zeroing of what a sparse file already reads as zeros.
_MKFS_FLAGS = ["-q", "-F", "-m", "0", "-T", "default", "-E", "lazy_itable_init=1,lazy_journal_init=1"]
_MOUNT_OPTIONS = "loop,nodev,nosuid,discard,noinit_itable"  # discard gives deleted files' space back to the node


class Workspaces:
    def __init__(self, path: Path) -> None:
        self._path = path

    def mount(self, workload_id: str, size_mib: int) -> Path:
        folder = self._folder(workload_id)
        disk, mount_point = folder / "disk.ext4", folder / "mount"
        # Tenants choose the modes inside, so the folders above keep the node's other users out.
        self._path.mkdir(mode=0o700, exist_ok=True)
        mount_point.mkdir(parents=True, exist_ok=True)
        if not disk.exists():
            draft = folder / "disk.new"
            draft.write_bytes(b"")
            os.truncate(draft, size_mib << 20)
            run_program("mkfs.ext4", *_MKFS_FLAGS, draft)
            draft.rename(disk)
        if not mount_point.is_mount():
            run_program("mount", "-t", "ext4", "-o", _MOUNT_OPTIONS, disk, mount_point)
        # Inside the file system, so that the tenant sees no lost+found. Anyone may write: the image picks the user.
        files = self.files(workload_id)
        if not files.exists():
            (mount_point / "files.new").mkdir(exist_ok=True)
            (mount_point / "files.new").chmod(0o777)
            (mount_point / "files.new").rename(files)
        return files

    def files(self, workload_id: str) -> Path:
        return self._folder(workload_id) / "mount" / "files"

    def unmount(self, workload_id: str) -> None:
        mount_point = self._folder(workload_id) / "mount"
        if mount_point.is_mount():
            # Lazily, or an operator's shell that sits in the folder would keep the GPUs booked.
            run_program("umount", "--lazy", mount_point)

    def erase(self, workload_id: str) -> None:
        self.unmount(workload_id)
        if self._folder(workload_id).exists():
            shutil.rmtree(self._folder(workload_id))

    def erase_all(self) -> None:
        for folder in self._path.glob("workload-*"):
            self.erase(folder.name.removeprefix("workload-"))

    def _folder(self, workload_id: str) -> Path:
        return self._path / f"workload-{workload_id}"
