"""The parts of uploads in the file store."""

from collections.abc import Iterator
from typing import IO

from gpuaas.common.store_refusals import serving_store
from provisioning.uploads.models import PART_BYTES, Upload


def write(upload: Upload, file: IO[bytes]) -> None:
    with serving_store() as store:
        for name in upload.part_names:
            store.write(name, file.read(PART_BYTES))


def read(upload: Upload) -> Iterator[bytes]:
    for name in upload.part_names:
        with serving_store() as store:
            part = store.read(name)
        yield part


def delete(upload: Upload) -> None:
    with serving_store() as store:
        store.delete_folder(upload.folder)
