"""The agent's hold on a shim."""

import asyncio
import ctypes
import json
import os
import subprocess
import sys
from contextlib import ExitStack, suppress
from dataclasses import dataclass

from gpuaas.agent.shim.folder import RankFolder

_MFD_CLOEXEC = 1


@dataclass(frozen=True)
class ShimPlan:
    module: str
    settings: dict[str, object]


class Shim:
    def __init__(self, folder: RankFolder, child: "subprocess.Popen[bytes] | None" = None) -> None:
        self.changed = asyncio.Event()
        self.gone = asyncio.Event()
        self._child = child
        self._news_fd = os.open(folder.news, os.O_RDONLY | os.O_NONBLOCK)
        asyncio.get_running_loop().add_reader(self._news_fd, self._read_news)
        self._read_news()

    @classmethod
    def find(cls, folder: RankFolder) -> "Shim | None":
        if not folder.news.exists():
            return None
        shim = cls(folder)
        return None if shim.gone.is_set() else shim

    @classmethod
    def spawn(cls, folder: RankFolder, plan: ShimPlan) -> "Shim":
        """The shim is born holding its FIFOs and its plan, so there is no moment at which it runs but looks dead."""
        folder.path.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            fds = []
            for fifo, flags in ((folder.news, os.O_NONBLOCK), (folder.requests, 0)):
                with suppress(FileExistsError):
                    os.mkfifo(fifo, 0o600)
                fds.append(os.open(fifo, os.O_RDWR | flags))
                stack.callback(os.close, fds[-1])
            # In memory, because the environment holds the tenant's secrets.
            settings = stack.enter_context(os.fdopen(_memory_file(), "w+"))
            json.dump(plan.settings, settings)
            settings.seek(0)
            log = stack.enter_context(folder.shim_log.open("wb"))
            child = subprocess.Popen(
                [sys.executable, "-m", plan.module, folder.path, *map(str, fds)],
                stdin=settings,
                stdout=log,
                stderr=log,
                pass_fds=fds,
                start_new_session=True,
            )
        return cls(folder, child)

    def _read_news(self) -> None:
        try:
            while os.read(self._news_fd, 65536):
                self.changed.set()
        except BlockingIOError:
            return
        asyncio.get_running_loop().remove_reader(self._news_fd)
        os.close(self._news_fd)
        if self._child:
            self._child.wait()
        self.gone.set()
        self.changed.set()


def _memory_file() -> int:
    """Some builds of Python, such as conda's 3.10, lack `os.memfd_create`."""
    fd: int = ctypes.CDLL(None, use_errno=True).memfd_create(b"plan", _MFD_CLOEXEC)
    if fd < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return fd


def send_request(folder: RankFolder, **request: object) -> bool:
    """False if no shim is there to hear it."""
    try:
        with os.fdopen(os.open(folder.requests, os.O_WRONLY | os.O_NONBLOCK), "w") as fifo:
            fifo.write(json.dumps(request) + "\n")
    except OSError:
        return False
    return True
