"""Ids, as they go into a path."""

import re

from gpuaas.client.errors import NotFound


def is_id(text: str) -> bool:
    return re.fullmatch(r"[a-z]+_[0-9a-z]{20}", text) is not None


def is_array_id(text: str) -> bool:
    return is_id(text) and text.startswith("arr_")


def at(collection: str, item_id: str) -> str:
    """Refuses what would name another route, such as `..`."""
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]*", item_id):
        raise NotFound(f"{item_id!r} is not an id.", 404, "not_found")
    return f"{collection}/{item_id}"
