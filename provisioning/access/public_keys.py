"""Reads a line of a `.pub` file. No error quotes it, since it may be a private key."""

import base64
import hashlib
from dataclasses import dataclass

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPublicKey
from cryptography.hazmat.primitives.serialization import load_ssh_public_key

from gpuaas.common.errors import Invalid

MIN_RSA_BITS = 2048
_TYPES = {
    *("ssh-ed25519", "ssh-rsa", "ecdsa-sha2-nistp256", "ecdsa-sha2-nistp384", "ecdsa-sha2-nistp521"),
    *("sk-ssh-ed25519@openssh.com", "sk-ecdsa-sha2-nistp256@openssh.com"),
}
_MAKE_ONE = "Make a new one with: ssh-keygen -t ed25519"


@dataclass(frozen=True)
class PublicKey:
    text: str  # its type and its data
    fingerprint: str
    comment: str


def parse_public_key(line: str) -> PublicKey:
    if "PRIVATE KEY" in line or "PuTTY-User-Key-File" in line:
        raise _refusal("This is a private key. It was not stored: keep it to yourself, and give the .pub file instead.")
    if len(line.strip().splitlines()) > 1:
        raise _refusal("Give one key, on one line, as in ~/.ssh/id_ed25519.pub.")
    kind, data, comment = [*line.split(maxsplit=2), "", "", ""][:3]
    if kind == "ssh-dss":
        raise _refusal(f"DSA keys are too weak. {_MAKE_ONE}")
    if kind not in _TYPES:
        raise _refusal("Must be the line in a file such as ~/.ssh/id_ed25519.pub: an Ed25519, ECDSA or RSA key.")
    try:
        blob = base64.b64decode(data, validate=True)
        key = load_ssh_public_key(f"{kind} {data}".encode())
    except (ValueError, UnsupportedAlgorithm, NotImplementedError):
        raise _refusal("The key is damaged or cut short. Copy the whole line again.") from None
    if isinstance(key, RSAPublicKey) and key.key_size < MIN_RSA_BITS:
        raise _refusal(f"An RSA key of {key.key_size} bits is too weak: it needs {MIN_RSA_BITS}. {_MAKE_ONE}")
    fingerprint = base64.b64encode(hashlib.sha256(blob).digest()).decode().rstrip("=")
    return PublicKey(f"{kind} {data}", f"SHA256:{fingerprint}", "".join(filter(str.isprintable, comment)).strip()[:100])


def _refusal(text: str) -> Invalid:
    return Invalid({"public_key": text})
