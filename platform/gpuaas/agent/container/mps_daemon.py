"""One MPS control daemon. All that is known of it is in its folder, which outlasts the agent but not a reboot."""

import json
import math
import os
import secrets
import shutil
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

from gpuaas.agent.container import mounts
from gpuaas.agent.errors import AgentError
from gpuaas.agent.files import save_json
from gpuaas.agent.process.table import holders_of
from gpuaas.agent.programs import MPS_CONTROL, run_program
from gpuaas.protocol.node import Fraction

PATIENCE_S = 15
OWN_MIB = 64  # of its file system, for its logs and pipes
_MARK = "GPUAAS_MPS_MARK"  # finds a daemon and its servers. Its pid file is in a folder that tenants write to
_OPTIONS = "nodev,nosuid,nosymfollow"  # or a tenant's link would lead the daemon to the node's files


class Daemon:
    def __init__(self, folder: Path) -> None:
        """The folder's name is the card's UUID, a dot and the user's id."""
        self.pipes = folder / "pipe"
        self.shm = folder / "shm"
        self._folder = folder
        self._log = folder / "log"
        self._mark = folder / "mark"
        self._uuid, _, self._user_id = folder.name.rpartition(".")
        self._env = {
            "CUDA_VISIBLE_DEVICES": self._uuid,
            "CUDA_MPS_PIPE_DIRECTORY": str(self.pipes),
            "CUDA_MPS_LOG_DIRECTORY": str(self._log),
        }

    def ranks(self) -> set[str]:
        return {note.stem.removeprefix("rank-") for note in self._folder.glob("rank-*.json")}

    def add_rank(self, rank_id: str, fraction: Fraction, shm_mib: int) -> None:
        if self._folder not in mounts.points():
            self._folder.mkdir(exist_ok=True)
            options = f"{_OPTIONS},size={OWN_MIB}m,uid={self._user_id},mode=700"
            run_program("mount", "-t", "tmpfs", "-o", options, "gpuaas-mps", self._folder)
        if not self.ranks():
            self._mark.write_text(secrets.token_hex(16))
        # What ended ranks have left counts against the present ones, or it would pile up in the node's memory.
        used_mib = math.ceil(shutil.disk_usage(self._folder).used / 2**20)
        size_mib = max(OWN_MIB + sum(self._each("shm_mib")) + shm_mib, used_mib + 1)
        run_program("mount", "-o", f"remount,{_OPTIONS},size={size_mib}m", self._folder)
        save_json(self._note(rank_id), fraction.model_dump() | {"shm_mib": shm_mib}, durable=False)

    def drop_rank(self, rank_id: str) -> None:
        self._note(rank_id).unlink(missing_ok=True)

    def keep_up(self, hidden: list[Path]) -> None:
        if not any(map(_is_daemon, self._processes())):  # a server can outlive it
            self._start(hidden)
        self._set_ceilings(max(self._each("memory_mib")), max(self._each("compute_percent")))

    def stop(self) -> None:
        if self._processes():
            with suppress(AgentError):
                self._tell("quit")
        deadline_s = time.monotonic() + PATIENCE_S
        while survivors := self._processes():
            if time.monotonic() > deadline_s:
                raise AgentError("An MPS server does not end.")
            for pid in survivors:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            time.sleep(0.02)
        mounts.unmount(self._folder)
        self._folder.rmdir()

    def _start(self, hidden: list[Path]) -> None:
        for folder in (self.pipes, self.shm, self._log):
            folder.mkdir(exist_ok=True)
            folder.chmod(0o1777)
        for stale in self.pipes.iterdir():
            with suppress(OSError):
                stale.unlink()
        env = self._env | {_MARK: self._mark.read_text()}
        starter = [sys.executable, "-m", "gpuaas.agent.container.mps_starter", str(self._folder), *map(str, hidden)]
        run_program("unshare", "--mount", *starter, env=env, timeout_s=PATIENCE_S)

    def _set_ceilings(self, memory_mib: int, percent: int) -> None:
        """For a process that drops its own variables. MPS cannot tell ranks apart, so these are the largest rank's."""
        self._tell(f"set_default_device_pinned_mem_limit 0 {memory_mib}M")
        self._tell(f"set_default_active_thread_percentage {percent}")
        # A server reads the defaults only once. There is one at a time: a longer list is a tenant's forgery.
        if pid := next(filter(str.isdecimal, self._tell("get_server_list").split()), None):
            with suppress(AgentError):  # it has just ended
                self._tell(f"set_device_pinned_mem_limit {pid} 0 {memory_mib}M")
                self._tell(f"set_active_thread_percentage {pid} {percent}")

    def _processes(self) -> list[int]:
        return holders_of(_MARK, self._mark.read_text()) if self._mark.exists() else []

    def _tell(self, command: str) -> str:
        return run_program(MPS_CONTROL, stdin=f"{command}\n", env=self._env, timeout_s=PATIENCE_S)

    def _note(self, rank_id: str) -> Path:
        return self._folder / f"rank-{rank_id}.json"

    def _each(self, field: str) -> list[int]:
        return [json.loads(self._note(rank_id).read_text())[field] for rank_id in self.ranks()]


def _is_daemon(pid: int) -> bool:
    with suppress(OSError):
        return Path(f"/proc/{pid}/cmdline").read_bytes().endswith(b"\0-d\0")
    return False
