"""The file store as a request uses it: its failures become refusals that agents and clients understand."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import close_old_connections, connection

from gpuaas.common.errors import Refusal
from gpuaas.common.file_store import FileStore, StoreFull, file_store

logger = logging.getLogger(__name__)


class StoreFailed(Refusal):
    status = 503
    code = "unavailable"


class NoRoom(Refusal):
    status = 507
    code = "no_room"


def hand_back_connection() -> None:
    """Before a long wait, or a few busy nodes would use up the database's pool."""
    if not connection.in_atomic_block:
        close_old_connections()


@contextmanager
def serving_store() -> Iterator[FileStore]:
    hand_back_connection()
    try:
        yield file_store()
    except OSError as error:
        logger.error("The file store failed: %s", error)
        if isinstance(error, StoreFull):
            raise NoRoom("The file store is full. Tell the operator.") from None
        raise StoreFailed("The file store failed. The operator can find the cause in the server's log.") from None
