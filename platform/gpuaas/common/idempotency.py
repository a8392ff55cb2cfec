"""`Idempotency-Key`: the same request, however often it is sent, has one effect and one answer."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from django.db import transaction
from django.utils.crypto import salted_hmac

from gpuaas.common import clock
from gpuaas.common.errors import Invalid, Refusal
from gpuaas.common.models import StoredReply
from gpuaas.common.tokens import digest
from gpuaas.protocol.resource import Resource

HEADER = "Idempotency-Key"
KEPT = timedelta(hours=24)


def once(key: str, *, caller: str, route: str, body: object, act: Callable[[], Resource | None]) -> tuple[str, bool]:
    """The reply's JSON, and whether it is a replay. A refusal stores nothing, so the key can be used again.

    The key's row and the effect commit together. A twin that arrives meanwhile waits on the row's unique index.
    """
    if not 0 < len(key) <= 255 or not (key.isascii() and key.isprintable()):
        raise Invalid({HEADER: "Must be 1 to 255 printable ASCII characters."})
    # Keyed, because a body may hold secrets short enough to guess.
    body_digest = salted_hmac(HEADER, json.dumps(body, sort_keys=True), algorithm="sha256").hexdigest()
    key_digest = _digest(key, caller, route)
    with transaction.atomic():
        StoredReply.objects.filter(pk=key_digest, created_at__lte=clock.now() - KEPT).delete()
        stored, fresh = StoredReply.objects.get_or_create(pk=key_digest, defaults={"body_digest": body_digest})
        if not fresh:
            if stored.body_digest != body_digest:
                message = "This key was used with another body. Use a new key for a new request."
                raise Invalid({HEADER: message}, code="idempotency_key_reused")
            return stored.reply, True
        reply = act()
        if reply is None:
            return "", False
        stored.reply = reply.model_copy(update=dict.fromkeys(reply.shown_once)).model_dump_json()
        stored.save(update_fields=["reply"])
        return reply.model_dump_json(), False


@contextmanager
def freed_if_refused(key: str, *, caller: str, route: str) -> Iterator[None]:
    """For work that follows `once`. A refusal frees the key here too, but an outage keeps it: a retry must resume."""
    try:
        yield
    except Refusal as refusal:
        if refusal.status < 500:
            StoredReply.objects.filter(pk=_digest(key, caller, route)).delete()
        raise


def forget_expired() -> None:
    StoredReply.objects.filter(created_at__lte=clock.now() - KEPT).delete()


def _digest(key: str, caller: str, route: str) -> str:
    return digest(f"{caller}\n{route}\n{key}")
