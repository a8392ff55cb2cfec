"""Writes that a crash cannot leave half done."""

import json
import os
from pathlib import Path


def save_json(path: Path, value: object, *, durable: bool = True) -> None:
    """Readable by its owner only. `durable` waits for the disk, so that the write also survives a power cut."""
    draft = path.with_name(f"{path.name}.new")
    with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
        json.dump(value, file)
        file.flush()
        if durable:
            os.fsync(file.fileno())
    draft.replace(path)
    if durable:
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
