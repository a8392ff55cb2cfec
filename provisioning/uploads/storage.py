"""The parts of uploads in the file store."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from gpuaas.common.file_store import FileStore, StoreFull, file_store
from provisioning.checkpoints.storage import NoRoom, StoreFailed, hand_back_connection
from provisioning.uploads.models import PART_BYTES, Upload

logger = logging.getLogger(__name__)


def write(upload: Upload, file: IO[bytes]) -> None:
    with _store() as store:
        for name in upload.part_names:
            store.write(name, file.read(PART_BYTES))


def read(upload: Upload) -> Iterator[bytes]:
    for name in upload.part_names:
        with _store() as store:
            part = store.read(name)
        yield part


def delete(upload: Upload) -> None:
    with _store() as store:
        store.delete_folder(upload.folder)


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
