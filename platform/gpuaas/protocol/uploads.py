"""A working folder on its way to a workload: a tar archive, compressed with gzip.

A client sends it as the body of `POST uploads`. A node reads it with `GET node.RANK_UPLOAD_PATH`, with its
credential as the bearer token, and unpacks it in a workspace that has not had it yet.

It holds plain files, folders and symbolic links. Their names are relative, and may begin with `./`.
"""

from datetime import datetime

from gpuaas.protocol.resource import Resource

UPLOAD_MEDIA_TYPE = "application/gzip"
MAX_UPLOAD_BYTES = 256 << 20  # compressed
MAX_UNPACKED_BYTES = 2 << 30
MAX_UPLOAD_FILES = 100_000


class Upload(Resource):
    id: str
    size_bytes: int
    sha256: str
    created_at: datetime
