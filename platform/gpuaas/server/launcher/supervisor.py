"""Keeps programs running, and stops them in the reverse of the order they were started in."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from gpuaas.server.launcher import console, pid_files
from gpuaas.server.launcher.child import Child
from gpuaas.server.launcher.errors import LaunchError
from gpuaas.server.launcher.program import Program

# A short first delay hides a one-off crash; the cap keeps a crash loop from eating the machine.
_FIRST_DELAY_S = 0.25
_MAX_DELAY_S = 30
_STEADY_AFTER_S = 20
_FAILURES_THAT_END_A_START = 4


@dataclass
class _Slot:
    child: Child
    failures: int = 0
    restart_at_s: float | None = None
    finished: bool = False


class Supervisor:
    """Use it from one long-lived thread: a child is told to stop when the thread that started it ends."""

    def __init__(self, run_dir: Path) -> None:
        self._run_dir = run_dir
        self._stages: list[list[_Slot]] = []

    @property
    def pids(self) -> set[int]:
        return {slot.child.pid for slot in self._slots() if slot.restart_at_s is None and not slot.finished}

    def start(self, *programs: Program) -> None:
        """The programs of one call make a stage, and are stopped together."""
        self._stages.append([])
        for program in programs:
            self._stages[-1].append(_Slot(self._spawn(program)))

    def run(self, program: Program) -> list[str]:
        """Runs a program once, to its end, and returns the last lines of its output."""
        child = self._spawn(program)
        try:
            while (status := child.exit_status()) is None:
                self.tend()
                time.sleep(0.02)
        finally:
            child.ask_to_stop()
            child.await_stop(time.monotonic())
            pid_files.forget(self._run_dir, program.name)
        if status != 0:
            raise LaunchError(f"{child.obituary()}\nFix what it reports, then start again.")
        return list(child.last_lines)

    def wait_until(self, is_ready: Callable[[], bool], *, what: str, timeout_s: float) -> None:
        deadline = time.monotonic() + timeout_s
        while not is_ready():
            self.tend()
            for slot in self._slots():
                if slot.failures >= _FAILURES_THAT_END_A_START:
                    name = slot.child.program.name
                    raise LaunchError(f"{name} keeps failing to start. Fix what it reports above, then start again.")
            if time.monotonic() > deadline:
                raise LaunchError(f"{what} was not ready within {timeout_s:g} s. Look for the cause above.")
            time.sleep(0.05)

    def tend(self) -> None:
        """Notes the children that have died, and restarts those whose delay is over."""
        now_s = time.monotonic()
        for slot in self._slots():
            if slot.finished:
                continue
            if slot.restart_at_s is None:
                if (status := slot.child.exit_status()) is not None:
                    self._note_exit(slot, status, now_s)
            elif now_s >= slot.restart_at_s:
                self._restart(slot, now_s)

    def stop(self) -> None:
        while self._stages:
            children = [slot.child for slot in self._stages.pop()]
            asked_at_s = time.monotonic()
            for child in children:
                child.ask_to_stop()
            for child in children:
                child.await_stop(asked_at_s)
                pid_files.forget(self._run_dir, child.program.name)

    def _slots(self) -> list[_Slot]:
        return [slot for stage in self._stages for slot in stage]

    def _spawn(self, program: Program) -> Child:
        child = Child(program)
        try:
            pid_files.record(self._run_dir, program.name, child.pid)
        except OSError as error:  # a full disk is no reason to abandon a running child
            console.say(f"Could not write the pid file of {program.name}: {error.strerror}.")
        return child

    def _note_exit(self, slot: _Slot, status: int, now_s: float) -> None:
        program = slot.child.program
        pid_files.forget(self._run_dir, program.name)
        if status == 0 and program.may_finish:
            slot.finished = True
            console.say(f"{program.name} has finished.")
            return
        if now_s - slot.child.started_at_s > _STEADY_AFTER_S:
            slot.failures = 0
        self._retry_later(slot, now_s, cause=slot.child.obituary())

    def _restart(self, slot: _Slot, now_s: float) -> None:
        try:
            slot.child = self._spawn(slot.child.program)
            slot.restart_at_s = None
        except LaunchError as error:
            self._retry_later(slot, now_s, cause=str(error))

    def _retry_later(self, slot: _Slot, now_s: float, *, cause: str) -> None:
        delay_s = min(_FIRST_DELAY_S * 2 ** min(slot.failures, 10), _MAX_DELAY_S)
        slot.failures += 1
        slot.restart_at_s = now_s + delay_s
        console.say(f"{cause}\nRestarting {slot.child.program.name} in {delay_s:g} s.")
