"""Each declared port of a workload has a hostname, and so an origin, of its own: `8888-wl-0abc.localhost`."""

import re
from dataclasses import dataclass
from typing import Self
from urllib.parse import urlsplit

_LABEL = re.compile(r"([1-9][0-9]{0,4})-(wl)-([0-9a-z]+)")


@dataclass(frozen=True)
class Site:
    workload_id: str
    port: int

    @classmethod
    def at(cls, host_header: str, gateway_url: str) -> Self | None:
        label, _, domain = host_header.lower().partition(":")[0].partition(".")
        match = _LABEL.fullmatch(label)
        if match is None or domain != urlsplit(gateway_url).hostname:
            return None
        return cls(f"{match[2]}_{match[3]}", int(match[1]))

    def origin(self, gateway_url: str) -> str:
        """As a browser writes it."""
        base = urlsplit(gateway_url)
        suffix = "" if base.port in (None, 443 if base.scheme == "https" else 80) else f":{base.port}"
        return f"{base.scheme}://{self.port}-{self.workload_id.replace('_', '-')}.{base.hostname}{suffix}"
