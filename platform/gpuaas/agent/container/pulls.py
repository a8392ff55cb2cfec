"""The agent's record of the images that it has pulled, and for whom."""

import json
import threading
from collections.abc import Callable, Collection
from dataclasses import asdict, dataclass, field
from pathlib import Path

from gpuaas.agent.files import save_json

PENDING = ""  # the image id of a pull with a login, which the engine may finish after the agent has stopped waiting


@dataclass
class Pull:
    reference: str
    image_id: str
    used_at_s: float
    private: bool = False  # it came to the node with a login
    tenants: list[str] = field(default_factory=list)  # those whom the registry has given it to


class Pulls:
    def __init__(self, path: Path, now_s: Callable[[], float]) -> None:
        self.lock = threading.RLock()  # hold it to read `all`, or to make several steps one
        self.all = [Pull(**fields) for fields in json.loads(path.read_text())] if path.exists() else []
        self._path = path
        self._now_s = now_s

    def find(self, reference: str, image_id: str) -> Pull | None:
        with self.lock:
            return next((pull for pull in self.all if (pull.reference, pull.image_id) == (reference, image_id)), None)

    def note(self, reference: str, image_id: str, *, private: bool, tenants: Collection[str] = ()) -> None:
        with self.lock:
            if (pull := self.find(reference, image_id)) is None:
                self.all.append(pull := Pull(reference, image_id, 0))
            pull.used_at_s, pull.private, pull.tenants = self._now_s(), private, sorted({*pull.tenants, *tenants})
            self._save()

    def note_use(self, image_ids: Collection[str | None]) -> None:
        with self.lock:
            if in_use := [pull for pull in self.all if pull.image_id in image_ids]:
                for pull in in_use:
                    pull.used_at_s = self._now_s()
                self._save()

    def drop(self, reference: str, image_id: str) -> None:
        with self.lock:
            if pull := self.find(reference, image_id):
                self.all.remove(pull)
                self._save()

    def _save(self) -> None:
        save_json(self._path, list(map(asdict, self.all)))
