"""The parts of checkpoints in the file store."""

from gpuaas.common.errors import Refusal
from gpuaas.common.store_refusals import serving_store
from provisioning.checkpoints.models import Checkpoint


class Gone(Refusal):
    status = 410
    code = "gone"


def write_part(checkpoint: Checkpoint, index: int, data: bytes) -> None:
    with serving_store() as store:
        store.write(checkpoint.part_name(index), data)


def read_part(checkpoint: Checkpoint, index: int) -> bytes:
    with serving_store() as store:
        try:
            return store.read(checkpoint.part_name(index))
        except FileNotFoundError:
            raise Gone("A part of it is missing from the file store.") from None


def delete_parts(checkpoint: Checkpoint) -> None:
    with serving_store() as store:
        store.delete_folder(checkpoint.folder)
