"""The server's routes for one rank's checkpoints and its upload. Every call blocks."""

import hashlib
import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.client import HTTPException, HTTPResponse
from typing import IO
from urllib.error import HTTPError
from urllib.request import Request

from gpuaas.agent.checkpoints.unpacking import Damaged
from gpuaas.agent.errors import AgentError
from gpuaas.agent.joining import opener_for
from gpuaas.protocol.checkpoints import (
    NOT_WANTED,
    PART_BYTES,
    RANK_PATH,
    SHA256_HEADER,
    Begun,
    Commit,
    Manifest,
    Restorable,
    sha256,
)
from gpuaas.protocol.node import RANK_UPLOAD_PATH

PAUSES_S = (0.25, 1, 2, 4, 8)  # between tries: enough to sit out a restart of the server
_TIMEOUT_S = 60


class Unavailable(AgentError):
    """The server or its file store did not answer."""


class NotWanted(AgentError):
    """The run has been superseded, or its workload is ending for good."""


@dataclass(frozen=True)
class Remote:
    server: str
    credential: str = field(repr=False)
    rank_id: str

    def begin(self) -> str:
        return Begun.model_validate_json(self._call("POST", "", b"")).id

    def send_part(self, checkpoint_id: str, index: int, data: bytes) -> str:
        digest = sha256(data)
        self._call("PUT", f"/{checkpoint_id}/parts/{index}", data, {SHA256_HEADER: digest})
        return digest

    def commit(self, checkpoint_id: str, commit: Commit) -> None:
        self._call("PUT", f"/{checkpoint_id}", commit.model_dump_json().encode())

    def restorable(self) -> list[Manifest]:
        return Restorable.model_validate_json(self._call("GET", "")).newest_first

    def fetch_part(self, manifest: Manifest, index: int) -> bytes:
        data = self._call("GET", f"/{manifest.id}/parts/{index}")
        if sha256(data) != manifest.part_sha256s[index]:
            raise Damaged("It does not match its checksum.")
        return data

    def fetch_upload(self, file: IO[bytes], expected_sha256: str) -> None:
        digest = hashlib.sha256()
        file.seek(0)
        with self._opened(Request(self.server + RANK_UPLOAD_PATH.format(rank_id=self.rank_id))) as response:
            while data := response.read(1 << 20):
                digest.update(data)
                file.write(data)
            if response.length:
                raise ConnectionError("its reply was cut short")
        if digest.hexdigest() != expected_sha256:
            raise Damaged("It does not match its checksum.")

    def _call(self, method: str, path: str, body: bytes | None = None, headers: dict[str, str] | None = None) -> bytes:
        url = self.server + RANK_PATH.format(rank_id=self.rank_id) + path
        request = Request(url, body, {"Content-Type": "application/octet-stream", **(headers or {})}, method=method)
        for pause_s in PAUSES_S:
            try:
                return self._call_once(request)
            except Unavailable:
                time.sleep(pause_s)
        return self._call_once(request)

    def _call_once(self, request: Request) -> bytes:
        with self._opened(request) as response:
            data = response.read(PART_BYTES + 1)
            if len(data) <= PART_BYTES and response.length:
                raise ConnectionError("its reply was cut short")
            return data

    @contextmanager
    def _opened(self, request: Request) -> Iterator[HTTPResponse]:
        request.add_unredirected_header("Authorization", f"Bearer {self.credential}")
        try:
            with opener_for(self.server).open(request, timeout=_TIMEOUT_S) as response:
                yield response
        except HTTPError as error:
            raise _refusal(error) from None
        except (OSError, HTTPException) as error:
            raise Unavailable(f"The server did not answer: {getattr(error, 'reason', error)}.") from None


def _refusal(error: HTTPError) -> AgentError:
    try:
        problem = json.load(error)
        code, detail = problem["code"], problem["detail"]
    except (OSError, HTTPException, ValueError, KeyError, TypeError):
        code, detail = "", f"The server, or a proxy before it, answered {error.code} {error.reason}."
    if error.code in (408, 429, 500, 502, 503, 504):
        return Unavailable(detail)
    return (NotWanted if code == NOT_WANTED else Damaged if error.code == 410 else AgentError)(detail)
