"""Streams a blocking iterator from an ASGI server, which would otherwise read all of it into memory first."""

from collections.abc import AsyncIterator, Iterator
from typing import TypeVar

from channels.db import database_sync_to_async

T = TypeVar("T")


async def streamed(chunks: Iterator[T]) -> AsyncIterator[T]:
    """Each step hands the request's database connection back, or a few slow readers would use up the pool."""
    while (chunk := await database_sync_to_async(lambda: next(chunks, None))()) is not None:
        yield chunk
