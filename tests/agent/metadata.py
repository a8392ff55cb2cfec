"""EC2's metadata service on loopback, as far as spot notices go. It insists on an IMDSv2 token."""

import json
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_TOKEN = "session-token"
NOW = datetime(2020, 1, 1, tzinfo=UTC)  # its clock stands still, far from the node's


class Metadata:
    def __init__(self):
        self.pending = {}
        metadata = self

        class Handler(BaseHTTPRequestHandler):
            def do_PUT(self):
                valid = self.path == "/latest/api/token" and self.headers["X-aws-ec2-metadata-token-ttl-seconds"]
                self.answer(200 if valid else 400, _TOKEN)

            def do_GET(self):
                body = metadata.pending.get(self.path.removeprefix("/latest/meta-data/"))
                self.answer(401 if self.headers["X-aws-ec2-metadata-token"] != _TOKEN else 200 if body else 404, body)

            def answer(self, status, body):
                self.send_response_only(status)
                self.send_header("Date", self.date_time_string(NOW.timestamp()))
                self.end_headers()
                self.wfile.write((body or "").encode())

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def advise(self):
        self.pending["events/recommendations/rebalance"] = json.dumps({"noticeTime": f"{NOW:%FT%TZ}"})

    def interrupt(self, within_s):
        at = NOW + timedelta(seconds=within_s)
        self.pending["spot/instance-action"] = json.dumps({"action": "terminate", "time": f"{at:%FT%TZ}"})
