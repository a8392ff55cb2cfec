"""NVIDIA's Multi-Process Service: one control daemon for each card and user that has MPS ranks.

A daemon serves one user at a time and leaves the others waiting, so users do not share one. It meets its clients in a
folder of pipes and in /dev/shm. Both are on a file system of its own, which only those clients' containers are given.
"""

import logging
import threading
from collections import defaultdict
from pathlib import Path

from gpuaas.agent.container.mps_daemon import Daemon
from gpuaas.agent.container.settings import Grant, bind_mount
from gpuaas.agent.errors import AgentError
from gpuaas.protocol.node import Assignment, Fraction

logger = logging.getLogger(__name__)


class Mps:
    def __init__(self, root: Path, hidden: list[Path]) -> None:
        """A daemon must not keep what is mounted under `hidden` alive."""
        self._root = root
        self._hidden = [root, *hidden]
        self._locks: defaultdict[Path, threading.Lock] = defaultdict(threading.Lock)  # by daemon

    def join(self, assignment: Assignment, fraction: Fraction, user_id: int) -> Grant:
        (uuid,) = assignment.gpu_uuids
        for parent in (self._root.parent, self._root):
            parent.mkdir(exist_ok=True)
            parent.chmod(0o755)  # a server runs as its clients' user
        folder = self._root / f"{uuid}.{user_id}"
        daemon = Daemon(folder)
        try:
            with self._locks[folder]:
                daemon.add_rank(assignment.rank_id, fraction, assignment.shm_mib)
                daemon.keep_up(self._hidden)
        except AgentError as error:
            raise AgentError(f"Could not set up MPS on {uuid}: {error}") from None
        return Grant(
            mounts=[bind_mount(daemon.pipes, str(daemon.pipes)), bind_mount(daemon.shm, "/dev/shm")],
            env={
                "CUDA_MPS_PIPE_DIRECTORY": str(daemon.pipes),
                "CUDA_MPS_PINNED_DEVICE_MEM_LIMIT": f"0={fraction.memory_mib}M",
                "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE": str(fraction.compute_percent),
            },
        )

    def leave(self, rank_id: str) -> None:
        for folder in list(self._root.glob("GPU-*")):
            if rank_id in (daemon := Daemon(folder)).ranks():
                with self._locks[folder]:
                    if daemon.ranks() == {rank_id}:
                        daemon.stop()
                    else:
                        daemon.drop_rank(rank_id)

    def tidy(self) -> None:
        """Starts a daemon that has died, without which a rank's next process would have no limits."""
        for folder in sorted(self._root.glob("GPU-*")):
            try:
                with self._locks[folder]:
                    if (daemon := Daemon(folder)).ranks():
                        daemon.keep_up(self._hidden)
                    elif folder.exists():
                        daemon.stop()
            except (AgentError, OSError) as error:  # a tenant can break its own, but not keep others' from being tended
                logger.warning("The MPS daemon in %s is out of order: %s", folder, error)
