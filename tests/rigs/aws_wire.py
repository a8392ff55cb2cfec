"""AWS's requests and replies, over HTTP on loopback."""

import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl
from xml.sax.saxutils import escape

_JSON_SERVICES = ("pricing", "ssm")
_STATUSES = {
    "AccessDenied": 403,
    "AuthFailure": 401,
    "DryRunOperation": 412,
    "InsufficientInstanceCapacity": 500,
    "InternalError": 500,
    "RequestLimitExceeded": 503,
    "Unavailable": 503,
    "UnauthorizedOperation": 403,
}


@dataclass
class Call:
    service: str
    action: str
    region: str
    access_key_id: str
    params: dict
    headers: dict = field(repr=False)

    @property
    def permission(self):
        return f"{self.service}:{self.action}"

    @property
    def dry_run(self):
        return self.params.get("DryRun") == "true"

    def values(self, prefix):
        """Of a list in a query."""
        return [value for name, value in self.params.items() if name.startswith(f"{prefix}.")]


@dataclass(frozen=True)
class Reply:
    body: str
    status: int = 200


def refusal(call, code, message="Refused by the rig."):
    status, error = _STATUSES.get(code, 400), f"<Error><Code>{code}</Code><Message>{escape(message)}</Message></Error>"
    if call.service in _JSON_SERVICES:
        return Reply(json.dumps({"__type": code, "message": message}), status)
    if call.service == "sts":
        return Reply(f"<ErrorResponse>{error}</ErrorResponse>", status)
    return Reply(f"<Response><Errors>{error}</Errors></Response>", status)


def xml(**fields):
    """Values are XML already, so that calls nest."""
    return "".join(f"<{name}>{value}</{name}>" for name, value in fields.items())


class Endpoint:
    """`answer` takes a `Call` and gives a `Reply`, or None to hang up without one."""

    def __init__(self, answer):
        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"])).decode()
                if reply := answer(_parse(self.headers, body)):
                    self.send_response_only(reply.status)
                    self.send_header("Content-Length", str(len(reply.body.encode())))
                    self.send_header("Connection", "close")
                    self.end_headers()
                    self.wfile.write(reply.body.encode())

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()


def _parse(headers, body):
    key, region, service = re.search(r"Credential=([^/]+)/\d+/([^/]+)/([^/]+)/", headers["Authorization"]).groups()
    if service in _JSON_SERVICES:
        action, params = headers["X-Amz-Target"].rpartition(".")[2], json.loads(body)
    else:
        params = dict(parse_qsl(body, keep_blank_values=True))
        action = params["Action"]
    kept = {name: headers[name] for name in ("Authorization", "Content-Type")}
    return Call(service, action, region, key, params, kept)
