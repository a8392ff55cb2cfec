"""What a stack has running, as the operating system sees it."""

from contextlib import suppress

import psutil

from tests.rigs.stack import Stack


def family(stack: Stack) -> list[psutil.Process]:
    """The launcher and all its descendants."""
    assert stack.process
    launcher = psutil.Process(stack.process.pid)
    return [launcher, *launcher.children(recursive=True)]


def survivors(processes: list[psutil.Process]) -> list[str]:
    """The command lines of those that still run."""
    alive = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                alive.append(" ".join(process.cmdline()))
    return alive
