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
from gpuaas.protocol.node import RegistryLogin

logger = logging.getLogger(__name__)

KEEP_UNUSED_S = 7 * 86_400
KEEP_WHEN_SHORT_S = 600  # an image that was just pulled may not have its container yet
SHORT_DISK_SHARE = 0.15

# A reference goes into the path of a request, and Podman also knows forms that name a file on the node.
_PART = r"[A-Za-z0-9][A-Za-z0-9._-]*"
_REFERENCE = re.compile(rf"(?:{_PART}:\d+/)?{_PART}(?:/{_PART})*(?::\w[\w.-]*)?(?:@sha256:[0-9a-f]{{64}})?", re.ASCII)


class Pulled(TypedDict):
    reference: str
    image_id: str  # empty during a pull with a login, which the engine may finish after the agent has stopped waiting
    used_at_s: float
    private: bool  # it came to the node with a login
    tenants: list[str]  # those whom the registry has given it to


class Images:
    def __init__(self, engine: Engine, path: Path, now_s: Callable[[], float] = time.time) -> None:
        self._engine = engine
        self._path = path
        self._now_s = now_s
        self._lock = threading.RLock()
        self._pulled: list[Pulled] = json.loads(path.read_text()) if path.exists() else []
        for pulled in self._pulled:
            pulled.setdefault("private", False)
            pulled.setdefault("tenants", [])

    def needs_pull(self, reference: str, tenant_id: str) -> bool:
        """A tag is pulled for each start, since its owner may have pushed a new version."""
        if not _REFERENCE.fullmatch(reference):
            raise AgentError(f"{reference[:200]!r} is not an image reference, such as pytorch/pytorch:latest.")
        image_id = self._usable(reference, tenant_id)
        self._note_use({image_id})
        return image_id is None or ("@" not in reference and self._find(reference, image_id) is not None)

    def pull(self, reference: str, cancelled: threading.Event, tenant_id: str, login: RegistryLogin | None) -> None:
        """The copy on the node serves when the registry does not, if the tenant may use it."""
        self.prune()
        with self._engine.api() as api:
            before = {image["Id"] for image in api.images()}
        pending = login and (self._find(reference, "") or self._add(reference, "", private=True))
        try:
            with self._engine.api() as api:
                for progress in api.pull(reference, stream=True, decode=True, auth_config=login and login.model_dump()):
                    if cancelled.is_set():
                        return
                    if "error" in progress:
                        raise AgentError(progress["error"])
        except AgentError as error:
            if self._usable(reference, tenant_id) is None:
                raise AgentError(f"Could not pull {reference}: {error}") from error
            return
        with self._lock:
            self._drop(pending)
            if image_id := self._resolve(reference):
                private = self._is_private(image_id) or (login is not None and image_id not in before)
                pulled = self._find(reference, image_id) or self._add(reference, image_id, private=private)
                pulled["private"], pulled["tenants"] = private, sorted({*pulled["tenants"], tenant_id})
                save_json(self._path, self._pulled)

    def admit(self, reference: str, tenant_id: str) -> str:
        """Gives the image's id: by the time of the start, the name could be that of another tenant's private image."""
        if (image_id := self._usable(reference, tenant_id)) is None:
            raise AgentError(f"The image {reference} was replaced or removed as the workload started. Start it again.")
        return image_id

    def prune(self, *, everything: bool = False) -> None:
        if not self._pulled:
            return
        with self._engine.api() as api:
            used = {container["ImageID"] for container in api.containers(all=True)}
            store = api.info()["DockerRootDir"]
        self._note_use(used)
        self._settle_pending(everything=everything)
        with self._lock:
            for pulled in sorted(self._pulled, key=lambda pulled: pulled["used_at_s"]):
                keep_s = KEEP_WHEN_SHORT_S if _is_short(store) else KEEP_UNUSED_S
                due = everything or self._now_s() - pulled["used_at_s"] > keep_s
                if due and pulled["image_id"] not in {"", *used}:
                    self._remove(pulled)

    def _settle_pending(self, *, everything: bool) -> None:
        """Takes charge of what the engine has brought for a pull that was called off."""
        with self._lock:
            for pending in [pulled for pulled in self._pulled if not pulled["image_id"]]:
                image_id = self._resolve(pending["reference"])
                if image_id and not any(pulled["image_id"] == image_id for pulled in self._pulled):
                    self._add(pending["reference"], image_id, private=True)
                if everything or self._now_s() - pending["used_at_s"] > KEEP_UNUSED_S:
                    self._drop(pending)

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
        self._drop(pulled)

    def _usable(self, reference: str, tenant_id: str) -> str | None:
        """A private image is as good as absent for a tenant whom the registry has not given it to."""
        image_id = self._resolve(reference)
        with self._lock:
            given = any(pulled["image_id"] == image_id and tenant_id in pulled["tenants"] for pulled in self._pulled)
            return image_id if image_id and (given or not self._is_private(image_id)) else None

    def _is_private(self, image_id: str) -> bool:
        return any((p["image_id"] or self._resolve(p["reference"])) == image_id for p in self._pulled if p["private"])

    def _add(self, reference: str, image_id: str, *, private: bool) -> Pulled:
        pulled = Pulled(reference=reference, image_id=image_id, used_at_s=self._now_s(), private=private, tenants=[])
        with self._lock:
            self._pulled.append(pulled)
            save_json(self._path, self._pulled)
        return pulled

    def _drop(self, pulled: Pulled | None) -> None:
        with self._lock:
            if pulled in self._pulled:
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
