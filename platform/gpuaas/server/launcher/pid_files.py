"""`NAME.pid` for each child. They also let a start find what a killed launcher left running."""

import os
import signal
import time
from contextlib import suppress
from pathlib import Path

import psutil

from gpuaas.server.launcher.private_files import write_private

_START_TIME_SLACK_S = 1  # the start time is derived from the wall clock, which drifts
_LEFTOVER_GRACE_S = 5


def record(run_dir: Path, name: str, pid: int) -> None:
    # A pid may be reused; together with a start time it names one process.
    with suppress(psutil.NoSuchProcess):
        write_private(run_dir / f"{name}.started", f"{psutil.Process(pid).create_time()}\n")
    write_private(run_dir / f"{name}.pid", f"{pid}\n")


def forget(run_dir: Path, name: str) -> None:
    (run_dir / f"{name}.pid").unlink(missing_ok=True)
    (run_dir / f"{name}.started").unlink(missing_ok=True)


def end_leftovers(run_dir: Path) -> None:
    """Call only with the data folder locked, when no launcher can own the recorded processes."""
    names = [path.stem for path in run_dir.glob("*.pid")]
    leftovers = [process for name in names if (process := _recorded_process(run_dir, name))]
    for process in leftovers:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(signal.SIGINT)  # the prompt, clean stop of every child, PostgreSQL included
    _await_end(leftovers)
    for process in filter(_is_alive, leftovers):
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    _await_end(leftovers)
    for name in names:
        forget(run_dir, name)


def _recorded_process(run_dir: Path, name: str) -> psutil.Process | None:
    try:
        process = psutil.Process(int((run_dir / f"{name}.pid").read_text()))
        started_at_s = float((run_dir / f"{name}.started").read_text())
        return process if abs(process.create_time() - started_at_s) < _START_TIME_SLACK_S else None
    except (OSError, ValueError, psutil.Error):
        return None


def _is_alive(process: psutil.Process) -> bool:
    try:
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False


def _await_end(processes: list[psutil.Process]) -> None:
    deadline = time.monotonic() + _LEFTOVER_GRACE_S
    while any(map(_is_alive, processes)) and time.monotonic() < deadline:
        time.sleep(0.05)
