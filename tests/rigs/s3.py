"""moto's S3 on loopback, with one bucket, for the real SDK."""

import secrets
import threading
from contextlib import contextmanager

from werkzeug.serving import WSGIRequestHandler, make_server

_ACCOUNT, _REGION = "123456789012", "us-east-1"


class _Quiet(WSGIRequestHandler):
    def log(self, *_):
        """A line for each request would bury a failure."""


class S3Rig:
    def __init__(self):
        from moto.moto_server.werkzeug_app import create_backend_app  # late, since that takes seconds
        from moto.s3.models import s3_backends

        self.is_down = False
        self._moto = create_backend_app("s3")
        self._bucket = s3_backends[_ACCOUNT]["aws"].create_bucket(f"files-{secrets.token_hex(4)}", _REGION)
        self.server = make_server("127.0.0.1", 0, self._answer, threaded=True, request_handler=_Quiet)
        self.settings = {
            "S3_BUCKET": self._bucket.name,
            "S3_PREFIX": "install/",
            "S3_ENDPOINT_URL": f"http://127.0.0.1:{self.server.port}",
            "S3_REGION": _REGION,
            "S3_ACCESS_KEY_ID": "FILESKEY",
            "S3_SECRET_ACCESS_KEY": "files-secret",
        }
        self.environment = {f"GPUAAS_{name}": value for name, value in self.settings.items()}

    @property
    def keys(self):
        return sorted(self._bucket.keys)

    def _answer(self, request, respond):
        if not self.is_down:
            return self._moto(request, respond)
        request["wsgi.input"].read(int(request.get("CONTENT_LENGTH") or 0))
        respond("403 Forbidden", [])  # which the SDK does not wait to try again
        return [b"<Error><Code>AllAccessDisabled</Code><Message>Refused by the rig.</Message></Error>"]


@contextmanager
def s3_rig():
    rig = S3Rig()
    threading.Thread(target=rig.server.serve_forever, args=[0.01], daemon=True).start()
    try:
        yield rig
    finally:
        rig.server.shutdown()
