"""What the launcher hands to the gateway, in one environment variable."""

import json
import os
from dataclasses import asdict, dataclass, field
from typing import Self

VARIABLE = "GPUAAS_GATEWAY_OPTIONS"


@dataclass(frozen=True)
class Options:
    secret: str = field(repr=False)  # of its `Identity`
    web_url: str  # where it reaches the web server
    public_url: str  # where people do
    gateway_url: str  # ports' hostnames lie under this one
    ssh_fd: int  # this and the next are listening sockets
    http_fd: int

    @classmethod
    def given(cls) -> Self:
        return cls(**json.loads(os.environ[VARIABLE]))

    def encoded(self) -> str:
        return json.dumps(asdict(self))
