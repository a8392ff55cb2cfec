"""Checkpoints, as agents send and fetch them.

A checkpoint is a tar archive cut into parts. Under `RANK_PATH`, with the node's credential as the bearer token:

    POST                     begins one, and answers `Begun`
    PUT  /{id}/parts/{n}     sends a part, with its digest in `SHA256_HEADER`
    PUT  /{id}               commits it with `Commit`; until then it counts for nothing
    GET                      answers `Restorable`
    GET  /{id}/parts/{n}     fetches a part
"""

import hashlib
from collections.abc import Iterable
from typing import Annotated

from pydantic import StringConstraints

from gpuaas.protocol.node import Count, Id, Message

RANK_PATH = "/agent/v1/ranks/{rank_id}/checkpoints"
SHA256_HEADER = "Gpuaas-Sha256"
PART_BYTES = 8 << 20  # larger parts take fewer requests, and more memory at both ends
NOT_WANTED = "not_wanted"  # the code of a refusal that is nobody's fault: nothing would ever restore the checkpoint

Sha256 = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64}$")]


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def sha256_of_parts(sha256s: Iterable[str]) -> str:
    return sha256("".join(sha256s).encode())


class Begun(Message):
    id: Id


class Commit(Message):
    sha256: Sha256  # from `sha256_of_parts`
    files: Count


class Manifest(Message):
    id: Id
    run_number: int
    age_s: int
    size_bytes: int
    part_sha256s: list[Sha256]


class Restorable(Message):
    newest_first: list[Manifest]
