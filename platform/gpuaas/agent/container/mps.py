"""NVIDIA's Multi-Process Service: one control daemon for each card and user that has MPS ranks.

A daemon serves one user at a time and leaves the others waiting, so users do not share one. It meets its clients in a
folder of pipes and in /dev/shm. Both are on a file system of its own, which only those clients' containers are given.
"""

import json
import os
import secrets
import signal
import sys
import threading
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any

from gpuaas.agent.container import mounts
from gpuaas.agent.container.settings import Grant, bind_mount
from gpuaas.agent.errors import AgentError
from gpuaas.agent.files import save_json
from gpuaas.agent.process.table import holders_of
from gpuaas.agent.programs import MPS_CONTROL, run_program
from gpuaas.protocol.node import Assignment, Fraction

PATIENCE_S = 15
OWN_MIB = 64  # of its file system, for its logs and pipes
_MARK = "GPUAAS_MPS_MARK"  # finds a daemon and its servers. Its pid file is in a folder that tenants write to
_OPTIONS = "nodev,nosuid,nosymfollow"  # or a tenant's link would lead the daemon to the node's files


class Mps:
    """All that it knows is in the daemons' folders, so the next agent finds it and a reboot clears it."""

    def __init__(self, root: Path, hidden: list[Path]) -> None:
        """A daemon must not keep what is mounted under `hidden` alive."""
        self._root = root
        self._hidden = [root, *hidden]
        self._locks: defaultdict[Path, threading.Lock] = defaultdict(threading.Lock)

    def join(self, assignment: Assignment, fraction: Fraction, user_id: int) -> Grant:
        (uuid,) = assignment.gpu_uuids
        folder = self._root / f"{uuid}.{user_id}"
        daemon = _Daemon(folder, uuid)
        try:
            with self._locks[folder]:
                for parent in (self._root.parent, self._root, folder):
                    parent.mkdir(exist_ok=True)
                    parent.chmod(0o755)  # its servers run as their clients' user
                if folder not in mounts.points():
                    options = f"{_OPTIONS},size={OWN_MIB}m,uid={user_id},mode=700"
                    run_program("mount", "-t", "tmpfs", "-o", options, "gpuaas-mps", folder)
                terms = {"memory_mib": fraction.memory_mib, "percent": fraction.compute_percent}
                save_json(folder / f"rank-{assignment.rank_id}.json", terms | {"shm_mib": assignment.shm_mib})
                daemon.keep_up(self._hidden)
        except AgentError as error:
            raise AgentError(f"Could not set up MPS on {uuid}: {error}") from None
        return Grant(
            mounts=[bind_mount(daemon.pipes, str(daemon.pipes)), bind_mount(folder / "shm", "/dev/shm")],
            env={
                "CUDA_MPS_PIPE_DIRECTORY": str(daemon.pipes),
                "CUDA_MPS_PINNED_DEVICE_MEM_LIMIT": f"0={fraction.memory_mib}M",
                "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE": str(fraction.compute_percent),
            },
        )

    def leave(self, rank_id: str) -> None:
        """Stops every daemon that has no rank, which finishes what a crash left half done."""
        for folder in list(self._root.glob("GPU-*")):
            note = folder / f"rank-{rank_id}.json"
            if note.exists() or not any(folder.glob("rank-*.json")):
                with self._locks[folder]:
                    note.unlink(missing_ok=True)
                    if folder.exists() and not any(folder.glob("rank-*.json")):
                        _Daemon(folder, folder.stem).stop()

    def tidy(self) -> None:
        """Without a daemon, a rank's next process would run with no limits."""
        for folder in list(self._root.glob("GPU-*")):
            with self._locks[folder]:
                if any(folder.glob("rank-*.json")):
                    _Daemon(folder, folder.stem).keep_up(self._hidden)


class _Daemon:
    def __init__(self, folder: Path, uuid: str) -> None:
        self.pipes = folder / "pipe"
        self._folder = folder
        self._mark = folder / "mark"
        self._env = {
            "CUDA_VISIBLE_DEVICES": uuid,
            "CUDA_MPS_PIPE_DIRECTORY": str(self.pipes),
            "CUDA_MPS_LOG_DIRECTORY": str(folder / "log"),
        }

    def keep_up(self, hidden: list[Path]) -> None:
        ranks: list[dict[str, Any]] = [json.loads(note.read_text()) for note in self._folder.glob("rank-*.json")]
        size_mib = OWN_MIB + sum(rank["shm_mib"] for rank in ranks)
        with suppress(AgentError):  # it cannot shrink below what it holds
            run_program("mount", "-o", f"remount,{_OPTIONS},size={size_mib}m", self._folder)
        if not self._processes():
            self._start(hidden)
        self._set_ceilings(max(rank["memory_mib"] for rank in ranks), max(rank["percent"] for rank in ranks))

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
        for name in ("pipe", "shm", "log"):
            (self._folder / name).mkdir(exist_ok=True)
            (self._folder / name).chmod(0o1777)
        self._mark.write_text(mark := secrets.token_hex(16))
        starter = [sys.executable, "-m", "gpuaas.agent.container.mps_starter", str(self._folder), *map(str, hidden)]
        run_program("unshare", "--mount", *starter, env=self._env | {_MARK: mark}, timeout_s=PATIENCE_S)

    def _set_ceilings(self, memory_mib: int, percent: int) -> None:
        """For a process that drops its own variables. MPS cannot tell ranks apart, so these are the largest rank's."""
        self._tell(f"set_default_device_pinned_mem_limit 0 {memory_mib}M")
        self._tell(f"set_default_active_thread_percentage {percent}")
        for pid in filter(str.isdecimal, self._tell("get_server_list").split()):  # they read the defaults only once
            with suppress(AgentError):  # it has just ended
                self._tell(f"set_device_pinned_mem_limit {pid} 0 {memory_mib}M")
                self._tell(f"set_active_thread_percentage {pid} {percent}")

    def _processes(self) -> list[int]:
        return holders_of(_MARK, self._mark.read_text()) if self._mark.exists() else []

    def _tell(self, command: str) -> str:
        return run_program(MPS_CONTROL, stdin=f"{command}\n", env=self._env, timeout_s=PATIENCE_S)
