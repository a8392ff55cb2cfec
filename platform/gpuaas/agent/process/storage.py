"""Volumes and mounts as plain folders, which a workload finds through its variables. Nothing is read-only."""

import os
from pathlib import Path

from gpuaas.agent.errors import AgentError
from gpuaas.agent.storage import sources
from gpuaas.agent.storage.base import label
from gpuaas.agent.trees import remove_tree
from gpuaas.protocol.node import MountUse, Source, VolumeRef, VolumeUse


class FolderStorage:
    def __init__(self, path: Path) -> None:
        self._own = Source(kind="folder", location=str(path))

    def attach(self, use: VolumeUse | MountUse) -> Path:
        with sources.explained(label(use)):
            if isinstance(use, MountUse):
                return self._root(use.source)
            volume, root = use.volume, self._root(use.volume.source)
            os.close(sources.answered(volume.source or self._own, lambda: sources.open_volume(root, volume.id)))
            return root / volume.id

    def used_mib(self, rank_id: str, volume: VolumeRef) -> int:
        return sources.folder_mib(self._root(volume.source) / volume.id)

    def grow(self, use: VolumeUse) -> None:
        """A folder has no size of its own."""

    def erase(self, volume: VolumeRef) -> None:
        sources.erase_volume(self._root(volume.source), volume.id)

    def erase_local(self) -> None:
        remove_tree(Path(self._own.location))

    def _root(self, source: Source | None) -> Path:
        if source is None:
            Path(self._own.location).mkdir(exist_ok=True)
        elif source.kind != "folder":
            raise AgentError(f"A node that runs plain processes cannot mount {source.location}.")
        return sources.existing_folder(source or self._own)
