"""The progress of replays, on standard error: bars on a terminal, and an occasional line in a log."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

_LINE_EVERY_S = 10


@contextmanager
def showing_progress(names: Sequence[str], jobs: int) -> Iterator[Callable[[list[int]], None]]:
    """Gives a function to call with the jobs that each replay has finished."""
    console = Console(stderr=True)
    if not console.is_interactive:
        yield _lines(names, jobs)
        return
    columns = TextColumn("{task.description}"), BarColumn(), MofNCompleteColumn(), "jobs", TimeElapsedColumn()
    with Progress(*columns, console=console, transient=True, refresh_per_second=4) as bars:
        tasks = [bars.add_task(name, total=jobs) for name in names]

        def advance(done: list[int]) -> None:
            for task, completed in zip(tasks, done, strict=True):
                bars.update(task, completed=completed)

        yield advance


def _lines(names: Sequence[str], jobs: int) -> Callable[[list[int]], None]:
    sys.stderr.write(f"Replaying {jobs:,} jobs\n")
    shown_at = began_at = time.monotonic()

    def advance(done: list[int]) -> None:
        nonlocal shown_at
        if (now := time.monotonic()) - shown_at >= _LINE_EVERY_S:
            shown_at = now
            parts = "; ".join(f"{name} {100 * each // jobs}%" for name, each in zip(names, done, strict=True))
            sys.stderr.write(f"After {now - began_at:.0f} s: {parts}\n")

    return advance
