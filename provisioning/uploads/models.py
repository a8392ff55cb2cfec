from django.db import models

from gpuaas.common.ids import id_field
from tenants.models import TenantOwned

PART_BYTES = 8 << 20  # the file store takes whole files, so this much of an upload is in memory at once


class Upload(TenantOwned):
    """The row comes before its files and outlasts them, so a crash leaves nothing that the sweep cannot find."""

    id = id_field("upl")
    sha256 = models.CharField()
    size_bytes = models.PositiveBigIntegerField()
    created_at = models.DateTimeField()
    wanted_at = models.DateTimeField()  # when it was last sent or launched
    stored = models.BooleanField(default=False)
    discarded = models.BooleanField(default=False)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["tenant", "sha256"], condition=models.Q(discarded=False), name="upload_content_once"
            )
        ]

    @property
    def folder(self) -> str:
        """In the file store."""
        return f"uploads/{self.pk}"

    @property
    def part_names(self) -> list[str]:
        return [f"{self.folder}/{start // PART_BYTES:06}" for start in range(0, self.size_bytes, PART_BYTES)]
