"""Who a container's command runs as."""

import io
import tarfile
from contextlib import suppress

from docker.errors import NotFound

from gpuaas.agent.container.engine import Engine

_LARGEST_TABLE_BYTES = 1 << 20


def user_of(engine: Engine, container: str) -> tuple[int, int]:
    """The user's and the group's number. Root's for a name that the image lacks, which the start then refuses."""
    with engine.api() as api:
        user, _, group = (api.inspect_container(container)["Config"].get("User") or "").partition(":")
    if not user:
        return 0, 0
    row = next((row for row in _table(engine, container, "/etc/passwd") if user in (row[0], row[2])), ["0"] * 4)
    if group and not group.isdecimal():
        group = next((row[2] for row in _table(engine, container, "/etc/group") if row[0] == group), "")
    return _number(user, row[2]), _number(group, row[3])


def _table(engine: Engine, container: str, path: str) -> list[list[str]]:
    with engine.api() as api, suppress(NotFound, tarfile.TarError):
        pieces, _ = api.get_archive(container, path, chunk_size=1 << 16)
        head = b""
        for piece in pieces:
            if len(head := head + piece) > _LARGEST_TABLE_BYTES:
                return []
        with tarfile.open(fileobj=io.BytesIO(head), mode="r:") as archive:
            if (member := archive.next()) and member.isreg() and (file := archive.extractfile(member)):
                lines = file.read(_LARGEST_TABLE_BYTES).decode(errors="replace").splitlines()
                return [row for line in lines if len(row := line.split(":")) >= 4]
    return []


def _number(*candidates: str) -> int:
    return next((int(text) for text in candidates if text.isdecimal() and len(text) <= 9), 0)
