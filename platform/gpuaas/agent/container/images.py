"""The images that this agent pulled. Any other image on the node is the operator's, and is used as it is."""

import json
import logging
import re
import shutil
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypedDict

from docker.errors import NotFound

from gpuaas.agent.container.engine import Engine
from gpuaas.agent.errors import AgentError
from gpuaas.agent.files import save_json

logger = logging.getLogger(__name__)

KEEP_UNUSED_S = 7 * 86_400
KEEP_WHEN_SHORT_S = 600  # an image that was just pulled may not have its container yet
SHORT_DISK_SHARE = 0.15

# A reference goes into the path of a request, and Podman also knows forms that name a file on the node.
_PART = r"[A-Za-z0-9][A-Za-z0-9._-]*"
_REFERENCE = re.compile(rf"(?:{_PART}:\d+/)?{_PART}(?:/{_PART})*(?::\w[\w.-]*)?(?:@sha256:[0-9a-f]{{64}})?", re.ASCII)


class Pulled(TypedDict):
    reference: str
    image_id: str
    used_at_s: float


class Images:
    def __init__(self, engine: Engine, path: Path, now_s: Callable[[], float] = time.time) -> None:
        self._engine = engine
        self._path = path
        self._now_s = now_s
        self._lock = threading.Lock()
        self._pulled: list[Pulled] = json.loads(path.read_text()) if path.exists() else []

    def needs_pull(self, reference: str) -> bool:
        """A tag is pulled for each start, since its owner may have pushed a new version."""
        if not _REFERENCE.fullmatch(reference):
            raise AgentError(f"{reference[:200]!r} is not an image reference, such as pytorch/pytorch:latest.")
        image_id = self._resolve(reference)
        self._note_use({image_id})
        return image_id is None or ("@" not in reference and self._find(reference, image_id) is not None)

    def pull(self, reference: str, cancelled: threading.Event) -> None:
        """The copy on the node serves when the registry does not."""
        self.prune()
        try:
            with self._engine.api() as api:
                for progress in api.pull(reference, stream=True, decode=True):
                    if cancelled.is_set():
                        return
                    if "error" in progress:
                        raise AgentError(progress["error"])
        except AgentError as error:
            if self._resolve(reference) is None:
                raise AgentError(f"Could not pull {reference}: {error}") from error
            return
        image_id = self._resolve(reference)
        with self._lock:
            if image_id and not self._find(reference, image_id):
                self._pulled.append(Pulled(reference=reference, image_id=image_id, used_at_s=self._now_s()))
                save_json(self._path, self._pulled)

    def prune(self, *, everything: bool = False) -> None:
        if not self._pulled:
            return
        with self._engine.api() as api:
            used = {container["ImageID"] for container in api.containers(all=True)}
            store = api.info()["DockerRootDir"]
        self._note_use(used)
        with self._lock:
            for pulled in sorted(self._pulled, key=lambda pulled: pulled["used_at_s"]):
                keep_s = KEEP_WHEN_SHORT_S if _is_short(store) else KEEP_UNUSED_S
                if pulled["image_id"] not in used and (everything or self._now_s() - pulled["used_at_s"] > keep_s):
                    self._remove(pulled)

    def _remove(self, pulled: Pulled) -> None:
        """Takes away only the name that was pulled, so an image that the operator has also tagged stays."""
        try:
            with self._engine.api() as api, suppress(NotFound):
                if self._resolve(pulled["reference"]) == pulled["image_id"]:
                    api.remove_image(pulled["reference"])
                elif not self._inspect(pulled["image_id"]).get("RepoTags"):
                    api.remove_image(pulled["image_id"])
        except AgentError as error:
            logger.warning("Could not remove the image %s: %s", pulled["reference"], error)
            return
        self._pulled.remove(pulled)
        save_json(self._path, self._pulled)

    def _resolve(self, reference: str) -> str | None:
        return self._inspect(reference).get("Id")

    def _inspect(self, reference: str) -> dict[str, Any]:
        """Empty if the node has no such image."""
        with self._engine.api() as api, suppress(NotFound):
            return dict(api.inspect_image(reference))  # type: ignore[no-untyped-call]
        return {}

    def _find(self, reference: str, image_id: str) -> Pulled | None:
        return next((p for p in self._pulled if (p["reference"], p["image_id"]) == (reference, image_id)), None)

    def _note_use(self, image_ids: set[str | None]) -> None:
        with self._lock:
            if in_use := [pulled for pulled in self._pulled if pulled["image_id"] in image_ids]:
                for pulled in in_use:
                    pulled["used_at_s"] = self._now_s()
                save_json(self._path, self._pulled)


def _is_short(path: str) -> bool:
    disk = shutil.disk_usage(path)
    return disk.free < disk.total * SHORT_DISK_SHARE
