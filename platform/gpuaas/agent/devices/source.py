from typing import Protocol

from gpuaas.agent.findings import Finding
from gpuaas.protocol.node import Gpu, GpuSample


class Devices(Protocol):
    """Both calls may block, and neither raises for a broken GPU or driver."""

    def discover(self) -> tuple[list[Gpu], str, list[Finding]]:
        """The usable GPUs, the driver's version, and what the operator should know about them."""

    def sample(self, busy_uuids: set[str]) -> list[GpuSample]: ...
