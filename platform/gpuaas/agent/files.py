"""Writes that a crash cannot leave half done."""

import json
import os
from pathlib import Path
from typing import Any

from gpuaas.agent import clock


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


def save_for_boot(path: Path, notes: dict[str, Any]) -> None:
    """For notes on what a reboot undoes."""
    save_json(path, {clock.boot_id(): notes}, durable=False)


def load_for_boot(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_text())[clock.boot_id()])
    except (FileNotFoundError, ValueError, KeyError):  # a power cut may have torn it
        return {}
