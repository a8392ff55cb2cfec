"""An image registry on the rig's loopback, with just enough of the API for a pull."""

import base64
import hashlib
import json
import platform
import ssl
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler
from ipaddress import IPv4Address

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from tests.rigs.podman import busybox_layer

PORT = 5000
ADDRESS = f"127.0.0.1:{PORT}"
_MANIFEST = "application/vnd.oci.image.manifest.v1+json"


class Registry:
    def __init__(self, rig):
        self.stalled = threading.Event()  # set to let the repository "slow" answer
        self.logins = set()  # "user:password", for the repository "private"
        self._manifests = {}
        self._blobs = {}
        registry = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                status, media_type, body = registry._answer(self.path, self.headers["Authorization"])
                self.send_response(status)
                self.send_header("WWW-Authenticate", 'Basic realm="test"')
                self.send_header("Content-Type", media_type)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *arguments):
                pass

        tls = _trusted_tls(rig)

        def handle(connection):
            with tls.wrap_socket(connection, server_side=True) as secure:
                Handler(secure, None, None)

        rig.serve("127.0.0.1", PORT, handle)

    def push(self, name, version):
        layer = self._add(busybox_layer(), "application/vnd.oci.image.layer.v1.tar")
        config = {
            "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()],
            "os": "linux",
            "config": {"Env": ["PATH=/bin", f"VERSION={name}-{version}"]},
            "rootfs": {"type": "layers", "diff_ids": [layer["digest"]]},
        }
        described = self._add(json.dumps(config).encode(), "application/vnd.oci.image.config.v1+json")
        manifest = {"schemaVersion": 2, "mediaType": _MANIFEST, "config": described, "layers": [layer]}
        self._manifests[name] = json.dumps(manifest).encode()
        return f"{ADDRESS}/{name}:latest"

    def _add(self, blob, media_type):
        digest = f"sha256:{hashlib.sha256(blob).hexdigest()}"
        self._blobs[digest] = blob
        return {"mediaType": media_type, "digest": digest, "size": len(blob)}

    def _answer(self, path, authorization):
        known = authorization in {f"Basic {base64.b64encode(login.encode()).decode()}" for login in self.logins}
        if path == "/v2/" or (path.startswith("/v2/private/") and not known):
            error = {"code": "UNAUTHORIZED", "message": "sign in first"}
            return 401, "application/json", json.dumps({"errors": [error]}).encode()
        name, kind, key = path.removeprefix("/v2/").split("/")
        if name == "slow":
            self.stalled.wait(60)
        if body := self._manifests.get(name) if kind == "manifests" else self._blobs.get(key):
            return 200, _MANIFEST, body
        error = {"code": "MANIFEST_UNKNOWN", "message": "nobody pushed that here"}
        return 404, "application/json", json.dumps({"errors": [error]}).encode()


def _trusted_tls(rig):
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=test registry")
    now = datetime.now(UTC)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(days=1), now + timedelta(days=1))
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(IPv4Address("127.0.0.1"))]), critical=False)
        .sign(key, hashes.SHA256())
    )
    trusted = rig.settings / "certs.d" / ADDRESS / "ca.crt"
    trusted.parent.mkdir(parents=True)
    trusted.write_bytes(certificate.public_bytes(Encoding.PEM))
    (rig.folder / "registry.key").write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(trusted, rig.folder / "registry.key")
    return tls
