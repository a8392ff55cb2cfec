"""What goes wrong with what a user brings."""

from pathlib import Path

_MOST_QUOTED = 60


class BadInput(Exception):
    """Its message says where, why and what to do."""


def bad_line(path: Path, line: int, cause: str) -> BadInput:
    return BadInput(f"{path}, line {line}: {cause}")


def quoted(text: str) -> str:
    return repr(text if len(text) <= _MOST_QUOTED else text[:_MOST_QUOTED] + "…")
