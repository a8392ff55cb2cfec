"""Which workloads' names may be hosts for ssh. Our entries are read first, so a name in use would be taken over."""

import base64
import binascii
import glob
import hmac
import re
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

SYSTEM_FOLDER = Path("/etc")
_DEEPEST_INCLUDE = 16  # as in OpenSSH


def is_word(name: str) -> bool:
    """Nothing that a config file would interpret, and no domain, address or id."""
    return re.fullmatch(r"(?!wl_)[a-z][a-z0-9_-]{0,62}", name) is not None


class HostsInUse:
    """Those that the user's ssh has a setting for or has ever reached, and those in /etc/hosts."""

    def __init__(self, *, ours: Path) -> None:
        self._ours = ours
        own, system = Path.home() / ".ssh", SYSTEM_FOLDER / "ssh"
        known = [
            host
            for path in (own / "known_hosts", system / "ssh_known_hosts")
            for words in _lines(path)
            for host in words[words[0].startswith("@") and len(words) > 1].split(",")
        ]
        self._hashed = [host.split("|")[2:] for host in known if host.startswith("|1|")]
        names = [
            "localhost",
            *(re.sub(r"^\[(.*)\]:\d+$", r"\1", host) for host in known if not host.startswith("|")),
            *(name for words in _lines(SYSTEM_FOLDER / "hosts") for name in words[1:]),
            *self._configured(own / "config", own, 0),
            *self._configured(system / "ssh_config", system, 0),
        ]
        self._patterns = {name.lower() for name in names} - {"*"}

    def __contains__(self, name: str) -> bool:
        return any(fnmatchcase(name, each) for each in self._patterns) or any(
            _is_hash_of(name, each) for each in self._hashed
        )

    def _configured(self, path: Path, folder: Path, depth: int) -> Iterator[str]:
        if path == self._ours or depth > _DEEPEST_INCLUDE:
            return
        for keyword, *values in _lines(path, words=r'"([^"]*)"|([^\s="]+)'):
            if keyword.lower() in ("host", "hostname", "proxyjump", "match"):
                yield from (each for value in values for each in re.split("[,@:]", value))
            elif keyword.lower() == "include":
                for value in values:
                    pattern = re.sub("^~(?=/)", lambda _: glob.escape(str(Path.home())), value)
                    for included in glob.glob(pattern, root_dir=folder):  # noqa: PTH207, it may be absolute
                        yield from self._configured(folder / included, folder, depth + 1)


def _lines(path: Path, words: str = r"(\S+)()") -> list[list[str]]:
    with suppress(OSError):
        lines = path.read_text(errors="replace").splitlines()
        return [each for line in lines if (each := [a or b for a, b in re.findall(words, line.partition("#")[0])])]
    return []


def _is_hash_of(name: str, parts: list[str]) -> bool:
    with suppress(binascii.Error, ValueError):
        salt, digest = map(base64.b64decode, parts)
        return hmac.digest(salt, name.encode(), "sha1") == digest
    return False
