"""The user's own SSH keys, in their files."""

import json
import re
from pathlib import Path

from gpuaas.cli.output import BAD_INPUT, fail

_PREFERRED = ("id_ed25519.pub", "id_ecdsa.pub", "id_rsa.pub")


def key_files() -> list[Path]:
    """Those in ~/.ssh that have their private half beside them, OpenSSH's own defaults first."""
    found = [path for path in (Path.home() / ".ssh").glob("*.pub") if path.with_suffix("").is_file()]
    return sorted(found, key=lambda path: ((*_PREFERRED, path.name).index(path.name), path.name))


def identities(public_keys: list[str]) -> list[Path]:
    """The private keys here that go with these."""
    wanted = {key.split()[1].encode() for key in public_keys}
    return [path.with_suffix("") for path in key_files() if wanted & set(path.read_bytes().split())]


def read_public_key(path: Path) -> str:
    """The server judges the key. This sees to it that nothing else, least of all a private key, is sent there."""
    try:
        content = path.read_bytes()
    except OSError as error:
        fail(f"{path}: {error.strerror}.", status=BAD_INPUT)
    text = content.decode(json.detect_encoding(content), "replace")  # PowerShell's > writes UTF-16
    if re.search("PRIVATE KEY|PuTTY-User-Key-File", text):
        fail(
            f"{path} is a private key, so it was not sent. Give its public half, which ends in .pub.", status=BAD_INPUT
        )
    if "BEGIN SSH2 PUBLIC KEY" in text:
        fail(f"{path} is in PuTTY's format. Convert it with `ssh-keygen -i -f {path}`.", status=BAD_INPUT)
    lines = [line.strip() for line in text.splitlines() if line.strip() and not line.lstrip().startswith("#")]
    if len(lines) != 1 or not re.match(r"(ssh|ecdsa|sk)-\S+\s+AAAA", lines[0]):
        fail(f"{path} must have one line, which begins like `ssh-ed25519 AAAA`.", status=BAD_INPUT)
    return lines[0]
