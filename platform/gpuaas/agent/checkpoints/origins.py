"""Which run left the checkpoint folder in each workspace of this node."""

import json
from pathlib import Path
from typing import NamedTuple

from gpuaas.agent.files import save_json
from gpuaas.agent.trees import remove_tree


class Origin(NamedTuple):
    rank_index: int
    run_number: int
    whole: bool  # the run is known not to have ended in mid-write


class Origins:
    """Kept outside the workspaces, where tenants cannot reach."""

    def __init__(self, state_dir: Path) -> None:
        self._path = state_dir / "checkpoints"

    def get(self, workload_id: str) -> Origin | None:
        try:
            return Origin(*json.loads(self._file(workload_id).read_text()))
        except (FileNotFoundError, ValueError):
            return None

    def set(self, workload_id: str, origin: Origin) -> None:
        self._path.mkdir(exist_ok=True)
        save_json(self._file(workload_id), origin)

    def forget(self, workload_id: str) -> None:
        self._file(workload_id).unlink(missing_ok=True)

    def forget_all(self) -> None:
        remove_tree(self._path)

    def _file(self, workload_id: str) -> Path:
        return self._path / f"workload-{workload_id}.json"
