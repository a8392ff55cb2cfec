"""The parts of checkpoints in the file store, whose failures become refusals that an agent understands."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import close_old_connections, connection

from gpuaas.common.errors import Refusal
from gpuaas.common.file_store import FileStore, StoreFull, file_store
from provisioning.checkpoints.models import Checkpoint

logger = logging.getLogger(__name__)


class Gone(Refusal):
    status = 410
    code = "gone"


class StoreFailed(Refusal):
    status = 503
    code = "unavailable"


class NoRoom(Refusal):
    status = 507
    code = "no_room"


def write_part(checkpoint: Checkpoint, index: int, data: bytes) -> None:
    with _store() as store:
        store.write(checkpoint.part_name(index), data)


def read_part(checkpoint: Checkpoint, index: int) -> bytes:
    with _store() as store:
        try:
            return store.read(checkpoint.part_name(index))
        except FileNotFoundError:
            raise Gone("A part of it is missing from the file store.") from None


def delete_parts(checkpoint: Checkpoint) -> None:
    with _store() as store:
        store.delete_folder(checkpoint.folder)


def hand_back_connection() -> None:
    """Before a long wait, or a few busy nodes would use up the database's pool."""
    if not connection.in_atomic_block:
        close_old_connections()


@contextmanager
def _store() -> Iterator[FileStore]:
    hand_back_connection()
    try:
        yield file_store()
    except OSError as error:
        logger.error("The file store failed: %s", error)
        if isinstance(error, StoreFull):
            raise NoRoom("The file store is full. Tell the operator.") from None
        raise StoreFailed("The file store failed. The operator can find the cause in the server's log.") from None
