from django.db import models

from gpuaas.common.ids import id_field
from provisioning.workloads.models import Rank, Workload
from tenants.models import TenantOwned


class Checkpoint(TenantOwned):  # type: ignore[django-manager-missing]
    """A draft until it has `saved_at`. Whoever changes it holds its workload's lock. The row outlasts its files."""

    id = id_field("ckpt")
    workload = models.ForeignKey(Workload, models.PROTECT, related_name="+")
    source = models.ForeignKey(Rank, models.PROTECT, related_name="+", db_index=False)
    rank_index = models.PositiveIntegerField()
    run_number = models.PositiveIntegerField()
    saved_at = models.DateTimeField(null=True)
    size_bytes = models.PositiveBigIntegerField(default=0)
    files = models.PositiveIntegerField(default=0)
    discarded = models.BooleanField(default=False)

    parts: "models.Manager[Part]"

    @property
    def folder(self) -> str:
        """In the file store."""
        return f"checkpoints/{self.pk}"

    def part_name(self, index: int) -> str:
        return f"{self.folder}/{index:06}"


class Part(TenantOwned):
    """Written once the file store has it."""

    checkpoint = models.ForeignKey(Checkpoint, models.CASCADE, related_name="parts", db_index=False)
    index = models.PositiveIntegerField()
    size_bytes = models.PositiveIntegerField()
    sha256 = models.CharField()

    class Meta:
        ordering = ["index"]
        constraints = [models.UniqueConstraint(fields=["checkpoint", "index"], name="part_once")]
