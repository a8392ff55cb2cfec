"""What the autoscaler has learned. It survives a restart by being stored as JSON."""

from dataclasses import dataclass, field
from typing import Any

from gpuaas.scheduler.model import Request
from gpuaas.scheduler.scaling.model import Listing


@dataclass
class Memory:
    refused_at: dict[str, float] = field(default_factory=dict)
    interrupted_at: dict[str, float] = field(default_factory=dict)
    arrived_at: dict[str, float] = field(default_factory=dict)
    boot_s: dict[str, float] = field(default_factory=dict)

    @classmethod
    def load(cls, stored: dict[str, Any]) -> "Memory":
        return cls(**{name: dict(stored.get(name, {})) for name in vars(cls())})

    def dump(self) -> dict[str, Any]:
        return {name: dict(part) for name, part in vars(self).items()}

    def note_arrival(self, request: Request, at: float) -> None:
        self.arrived_at[request.shape.gpu_type] = max(at, self.arrived_at.get(request.shape.gpu_type, at))

    def note_refusal(self, listing: Listing, at: float) -> None:
        self.refused_at[listing.id] = at

    def note_interruption(self, listing: Listing, at: float) -> None:
        self.interrupted_at[listing.id] = at

    def note_boot(self, listing: Listing, boot_s: float) -> None:
        self.boot_s[listing.id] = boot_s
