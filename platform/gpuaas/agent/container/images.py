"""The images that this agent pulled. Any other image on the node is the operator's, and is used as it is."""

import logging
import re
import shutil
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from docker.errors import NotFound

from gpuaas.agent.container.engine import Engine
from gpuaas.agent.container.listing import Listing
from gpuaas.agent.container.pulls import PENDING, Pull, Pulls
from gpuaas.agent.errors import AgentError
from gpuaas.protocol.node import RegistryLogin

logger = logging.getLogger(__name__)

KEEP_UNUSED_S = 7 * 86_400
KEEP_WHEN_SHORT_S = 600  # an image that was just pulled may not have its container yet
SHORT_DISK_SHARE = 0.15

# A reference goes into the path of a request, and Podman also knows forms that name a file on the node.
_PART = r"[A-Za-z0-9][A-Za-z0-9._-]*"
_REFERENCE = re.compile(rf"(?:{_PART}:\d+/)?{_PART}(?:/{_PART})*(?::\w[\w.-]*)?(?:@sha256:[0-9a-f]{{64}})?", re.ASCII)


class Images:
    def __init__(self, engine: Engine, path: Path, now_s: Callable[[], float] = time.time) -> None:
        self._engine = engine
        self._now_s = now_s
        self._pulls = Pulls(path, now_s)
        self.listing = Listing(engine, self._pulls)

    def needs_pull(self, reference: str, tenant_id: str) -> bool:
        """A tag is pulled for each start, since its owner may have pushed a new version."""
        if not _REFERENCE.fullmatch(reference):
            raise AgentError(f"{reference[:200]!r} is not an image reference, such as pytorch/pytorch:latest.")
        image_id = self._usable(reference, tenant_id)
        self._pulls.note_use({image_id})
        return image_id is None or ("@" not in reference and self._pulls.find(reference, image_id) is not None)

    def pull(self, reference: str, cancelled: threading.Event, tenant_id: str, login: RegistryLogin | None) -> None:
        """The copy on the node serves when the registry does not, if the tenant may use it."""
        self.prune()
        if login:
            self._pulls.note(reference, PENDING, private=True)
        try:
            with self._engine.api() as api:
                before = {image["Id"] for image in api.images()}
                credentials = login.model_dump() if login else None
                for progress in api.pull(reference, stream=True, decode=True, auth_config=credentials):
                    if cancelled.is_set():
                        return
                    if "error" in progress:
                        raise AgentError(progress["error"])
        except AgentError as error:
            if self._usable(reference, tenant_id) is None:
                raise AgentError(f"Could not pull {reference}: {error}") from error
            return
        with self._pulls.lock:
            if image_id := self._resolve(reference):
                private = self._is_private(image_id, pending=False) or (login is not None and image_id not in before)
                self._pulls.note(reference, image_id, private=private, tenants=[tenant_id])
            if login:
                self._pulls.drop(reference, PENDING)
        self.listing.outdated = True

    def admit(self, reference: str, tenant_id: str) -> str:
        """Gives the image's id: by the time of the start, the name could be that of another tenant's private image."""
        if (image_id := self._usable(reference, tenant_id)) is None:
            raise AgentError(f"The image {reference} was replaced or removed as the workload started. Start it again.")
        return image_id

    def prune(self, *, everything: bool = False) -> None:
        self.listing.outdated = True  # the operator may have added some
        if not self._pulls.all:
            return
        with self._engine.api() as api:
            used = {container["ImageID"] for container in api.containers(all=True)}
            store = api.info()["DockerRootDir"]
        self._pulls.note_use(used)
        with self._pulls.lock:
            self._settle_pending(everything=everything)
            for pull in sorted(self._pulls.all, key=lambda pull: pull.used_at_s):
                keep_s = KEEP_WHEN_SHORT_S if _is_short(store) else KEEP_UNUSED_S
                if pull.image_id not in {PENDING, *used} and (everything or self._now_s() - pull.used_at_s > keep_s):
                    self._remove(pull)

    def _settle_pending(self, *, everything: bool) -> None:
        """Takes charge of what the engine has brought for a pull that was called off."""
        for pending in [pull for pull in self._pulls.all if pull.image_id == PENDING]:
            image_id = self._resolve(pending.reference)
            if image_id and not any(pull.image_id == image_id for pull in self._pulls.all):
                self._pulls.note(pending.reference, image_id, private=True)
            if everything or self._now_s() - pending.used_at_s > KEEP_UNUSED_S:
                self._pulls.drop(pending.reference, PENDING)

    def _remove(self, pull: Pull) -> None:
        """Takes away only the name that was pulled, so an image that the operator has also tagged stays."""
        try:
            with self._engine.api() as api, suppress(NotFound):
                if self._resolve(pull.reference) == pull.image_id:
                    api.remove_image(pull.reference)
                elif not self._inspect(pull.image_id).get("RepoTags"):
                    api.remove_image(pull.image_id)
        except AgentError as error:
            logger.warning("Could not remove the image %s: %s", pull.reference, error)
            return
        self._pulls.drop(pull.reference, pull.image_id)
        self.listing.outdated = True

    def _usable(self, reference: str, tenant_id: str) -> str | None:
        """A private image is as good as absent for a tenant whom the registry has not given it to."""
        image_id = self._resolve(reference)
        with self._pulls.lock:
            given = any(pull.image_id == image_id and tenant_id in pull.tenants for pull in self._pulls.all)
            return image_id if image_id and (given or not self._is_private(image_id)) else None

    def _is_private(self, image_id: str, *, pending: bool = True) -> bool:
        pulls = [pull for pull in self._pulls.all if pull.private and (pending or pull.image_id != PENDING)]
        return any((pull.image_id or self._resolve(pull.reference)) == image_id for pull in pulls)

    def _resolve(self, reference: str) -> str | None:
        return self._inspect(reference).get("Id")

    def _inspect(self, reference: str) -> dict[str, Any]:
        """Empty if the node has no such image."""
        with self._engine.api() as api, suppress(NotFound):
            return dict(api.inspect_image(reference))  # type: ignore[no-untyped-call]
        return {}


def _is_short(path: str) -> bool:
    disk = shutil.disk_usage(path)
    return disk.free < disk.total * SHORT_DISK_SHARE
