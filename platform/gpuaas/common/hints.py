"""Everything that goes through Redis is a hint: sent after commit, and harmless to lose."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from asgiref.sync import async_to_sync
from celery import current_app
from channels.layers import get_channel_layer
from django.conf import settings
from django.db import transaction
from kombu.exceptions import OperationalError
from redis import Redis, RedisError

logger = logging.getLogger(__name__)

Push = tuple[str, dict[str, Any]]  # a group, and a Channels event for its members


@contextmanager
def if_redis_is_up() -> Iterator[None]:
    try:
        yield
    except (RedisError, OperationalError, OSError) as error:
        logger.info("Redis did not answer: %s", error)


@cache
def redis() -> Redis:
    return Redis.from_url(settings.REDIS_URL, socket_connect_timeout=2, socket_timeout=2)


async def push_now(*pushes: Push) -> None:
    layer = get_channel_layer()
    assert layer is not None
    with if_redis_is_up():
        for group, event in pushes:
            await layer.group_send(group, event)


def push(*pushes: Push) -> None:
    transaction.on_commit(lambda: async_to_sync(push_now)(*pushes))


def wake(task: str, *args: str) -> None:
    """Asks a worker to run a task now rather than at its next sweep. By name, so that any layer can wake any other."""

    def send() -> None:
        with if_redis_is_up():
            current_app.send_task(task, args, retry=False, ignore_result=True, expires=60)

    transaction.on_commit(send)
