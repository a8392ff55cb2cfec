from django.db import models

from gpuaas.common import clock
from gpuaas.common.ids import id_field
from provisioning.workloads.models import Workload
from tenants.models import Member, TenantOwned, User


class SshKey(models.Model):
    """A public key is no secret, so several users may list one: otherwise a stranger could claim it first."""

    id = id_field("ssh")
    user = models.ForeignKey(User, models.PROTECT, related_name="+", db_index=False)
    # Set if an API key added it: it then opens that tenant alone, and goes when its user leaves.
    member = models.ForeignKey(Member, models.CASCADE, null=True, related_name="+")
    name = models.CharField()
    fingerprint = models.CharField()
    public_key = models.CharField()
    created_at = models.DateTimeField(default=clock.now)

    class Meta:
        verbose_name = "SSH key"
        constraints = [
            models.UniqueConstraint(fields=["user", "member", "fingerprint"], name="ssh_key_once_per_tenant"),
            models.UniqueConstraint(
                fields=["user", "fingerprint"], condition=models.Q(member=None), name="ssh_key_once_per_user"
            ),
        ]

    @property
    def tenant_slug(self) -> str | None:
        return self.member.tenant.slug if self.member else None


class Ticket(TenantOwned):
    """Deleted when it is used."""

    token_digest = models.CharField(primary_key=True)
    user = models.ForeignKey(User, models.PROTECT, related_name="+", db_index=False)
    workload = models.ForeignKey(Workload, models.PROTECT, related_name="+", db_index=False)
    port = models.PositiveIntegerField()
    expires_at = models.DateTimeField()
