from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    """One result of checking the machine. An error keeps a new node from joining."""

    level: Literal["ok", "warning", "error"]
    text: str
