"""What `Workload.sizing` holds: what was asked for, and each choice with the terms that were fixed for it."""

from datetime import datetime
from typing import Any

from gpuaas.protocol import sizing as wire
from provisioning.workloads.models import Workload

TERMS = (
    *("offer_id", "gpu_type_id", "gpu_milli", "sharing", "mig_profile", "gpu_memory_mib", "closes_card"),
    *("cpu_milli", "memory_mib", "disk_mib", "list_price_micros_per_hour", "price_micros_per_hour"),
)


class Choice(wire.Choice):
    name: str
    unit_memory_mib: int
    terms: dict[str, Any]


class Menu(wire.Sizing):
    choices: list[Choice]  # type: ignore[assignment]
    priced_at: datetime

    @classmethod
    def of(cls, workload: Workload) -> "Menu":
        return cls.model_validate(workload.sizing)

    def stored(self, **changes: object) -> dict[str, Any]:
        return self.model_copy(update=changes).model_dump(mode="json")

    def hold(self, workload: Workload, choice: Choice) -> None:
        """In memory only."""
        for name, value in choice.terms.items():
            setattr(workload, name, value)
        workload.priced_at = self.priced_at
