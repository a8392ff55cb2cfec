import hashlib
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from gpuaas.agent.errors import AgentError
from gpuaas.agent.process.shell import PtyShell
from gpuaas.agent.process.table import holders_of
from gpuaas.agent.programs import run_program
from gpuaas.agent.runtime import IDLE_COMMAND, Shell
from gpuaas.agent.shim.folder import RankFolder
from gpuaas.agent.shim.handle import ShimPlan
from gpuaas.protocol.node import Assignment

_MARK = "GPUAAS_RANK_MARK"  # finds a rank's processes if its shim was killed
_SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


class ProcessRuntime:
    def __init__(self, state_dir: Path) -> None:
        self._workspaces = state_dir / "workspaces"

    async def fetch(self, assignment: Assignment, announce: Callable[[str], None]) -> None:
        """There is no image to pull."""

    def prepare(self, assignment: Assignment, folder: RankFolder) -> ShimPlan:
        workspace = self._workspace(assignment.workload_id)
        workspace.mkdir(parents=True, exist_ok=True)
        devices = ",".join(assignment.gpu_uuids)
        env = {
            "HOME": str(workspace),
            "LANG": "C.UTF-8",
            "PYTHONUNBUFFERED": "1",
            **assignment.env,
            "PATH": f"{Path(sys.executable).parent}:{assignment.env.get('PATH', _SYSTEM_PATH)}",
            "CUDA_VISIBLE_DEVICES": devices,
            "NVIDIA_VISIBLE_DEVICES": devices,
            _MARK: _mark(folder),
        }
        command = assignment.command or IDLE_COMMAND
        return ShimPlan("gpuaas.agent.process.shim", {"command": command, "env": env, "workspace": str(workspace)})

    def resume(self, rank_id: str) -> None:
        """Only a parent can learn how a process ends."""

    def release(self, rank_id: str, workload_id: str, folder: RankFolder) -> None:
        status = folder.status()
        if status is None or status.ended:
            return
        while survivors := holders_of(_MARK, _mark(folder)):
            for pid in survivors:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)

    def erase(self, workload_id: str) -> None:
        _remove_tree(self._workspace(workload_id))

    def erase_all(self) -> None:
        _remove_tree(self._workspaces)

    def tidy(self) -> None:
        """Nothing builds up here."""

    async def open_shell(self, rank_id: str, folder: RankFolder, cols: int, rows: int) -> Shell:
        return await PtyShell.open(folder, cols, rows)

    def _workspace(self, workload_id: str) -> Path:
        return self._workspaces / f"workload-{workload_id}"


def _mark(folder: RankFolder) -> str:
    return hashlib.sha256(bytes(folder.path)).hexdigest()[:24]


def _remove_tree(path: Path) -> None:
    """A workload may leave folders that are read-only, or too deep for `shutil.rmtree`."""
    if path.is_dir() and not path.is_symlink():
        with suppress(AgentError):
            run_program("chmod", "-R", "u+rwX", path)
    run_program("rm", "-rf", path)
