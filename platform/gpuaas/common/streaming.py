"""Streams a blocking iterator from an ASGI server, which would otherwise read all of it into memory first."""

from collections.abc import AsyncIterator, Iterator
from typing import TypeVar

from asgiref.sync import sync_to_async
from django.db import close_old_connections, connection
from django.utils.http import content_disposition_header

T = TypeVar("T")


async def streamed(chunks: Iterator[T]) -> AsyncIterator[T]:
    while (chunk := await sync_to_async(_step)(chunks)) is not None:
        yield chunk


def download_headers(file_name: str) -> dict[str, str]:
    """For a private file that a browser should save, and a proxy neither keep nor hold back."""
    return {
        "Content-Disposition": content_disposition_header(True, file_name) or "attachment",
        "Cache-Control": "no-store",
        "X-Accel-Buffering": "no",
    }


def _step(chunks: Iterator[T]) -> T | None:
    """Hands the request's database connection back, or a few slow readers would use up the pool."""
    try:
        return next(chunks, None)
    finally:
        if not connection.in_atomic_block:
            close_old_connections()
