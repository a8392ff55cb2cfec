"""The server's checkpoint routes, kept in memory."""

import io
import json
import re
import tarfile
from dataclasses import dataclass, field

from gpuaas.protocol import checkpoints as protocol

_ROUTE = re.compile(protocol.RANK_PATH.format(rank_id="([^/]+)") + r"(?:/(\d+)(?:/parts/(\d+))?)?")


@dataclass
class Upload:
    id: str
    workload_id: str
    run_number: int
    parts: dict = field(default_factory=dict)  # by index
    sha256s: dict = field(default_factory=dict)
    committed: bool = False

    @property
    def texts(self):
        """Of its plain files, by name."""
        with tarfile.open(fileobj=io.BytesIO(b"".join(part for _, part in sorted(self.parts.items())))) as archive:
            return {each.name: archive.extractfile(each).read().decode() for each in archive if each.isreg()}

    def manifest(self):
        sha256s = [digest for _, digest in sorted(self.sha256s.items())]
        size_bytes = sum(map(len, self.parts.values()))
        return protocol.Manifest(
            id=self.id, run_number=self.run_number, age_s=0, size_bytes=size_bytes, part_sha256s=sha256s
        )


class FakeCheckpoints:
    def __init__(self, server):
        self.uploads = []
        self.refusals = []  # (status, code, detail) to answer before a call is let through
        self._server = server

    @property
    def saved(self):
        """Oldest first."""
        return [each for each in self.uploads if each.committed]

    def answer(self, scope, body):
        """None for another route."""
        if not (route := _ROUTE.fullmatch(scope["path"])):
            return None
        headers = {name.decode(): value.decode() for name, value in scope["headers"]}
        if headers.get("authorization") != f"Bearer {self._server.joins[-1].credential}":
            return 401, b""
        if self.refusals:
            status, code, detail = self.refusals.pop(0)
            return status, json.dumps({"code": code, "detail": detail}).encode()
        rank_id, checkpoint_id, index = route.groups()
        if checkpoint_id is None:
            return 200, self._begin_or_list(scope["method"], self._server.assignments[rank_id])
        upload = self.uploads[int(checkpoint_id)]
        if scope["method"] == "GET":
            return 200, upload.parts[int(index)]
        if index is None:
            claimed = protocol.Commit.model_validate_json(body).sha256
            upload.committed = claimed == protocol.sha256_of_parts(upload.manifest().part_sha256s)
            return 204 if upload.committed else 422, b""
        upload.parts[int(index)], upload.sha256s[int(index)] = body, headers[protocol.SHA256_HEADER.lower()]
        return 204, b""

    def _begin_or_list(self, method, rank):
        if method == "GET":
            own = [each.manifest() for each in reversed(self.saved) if each.workload_id == rank.workload_id]
            return protocol.Restorable(newest_first=own).model_dump_json().encode()
        self.uploads.append(Upload(str(len(self.uploads)), rank.workload_id, rank.checkpointing.run_number))
        return protocol.Begun(id=self.uploads[-1].id).model_dump_json().encode()
