"""The launcher's output, shared by the threads that relay its children's."""

import sys
import threading
from contextlib import suppress

_lock = threading.Lock()


def say(text: str) -> None:
    """Writes to standard error, which leaves standard output to the result of a command."""
    # A closed terminal must not stop a shutdown halfway.
    with _lock, suppress(OSError, ValueError):
        sys.stderr.write(f"{text}\n")
        sys.stderr.flush()


def relay(name: str, line: str) -> None:
    say(f"{name:>12} | {line}")
