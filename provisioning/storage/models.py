from enum import StrEnum

from django.db import models
from django.db.models import Q

from gpuaas.common import clock
from gpuaas.common.ids import id_field
from provisioning.fleet.models import Node
from tenants.models import ApiKey, TenantOwned, User

LOCAL = "local"
MIB_PER_GIB = 1024


class VolumeType(models.Model):
    id = models.CharField(primary_key=True)
    name = models.CharField()
    source = models.JSONField(null=True)  # null: each volume is on one node's own disk
    pools = models.JSONField(default=list)  # those that reach the source
    # Off by default: the smallest volume would then keep a costly machine rented.
    on_rented_nodes = models.BooleanField(default=False)
    max_size_gib = models.PositiveIntegerField(default=1024)
    max_gib_per_tenant = models.PositiveIntegerField(default=2048)
    max_gib_by_tenant = models.JSONField(default=dict)  # by slug
    max_volumes_per_tenant = models.PositiveIntegerField(default=50)

    @property
    def shared(self) -> bool:
        return self.source is not None

    @property
    def sku(self) -> str:
        """No offer's id has a colon."""
        return f"volume:{self.pk}"


class VolumeState(StrEnum):
    READY = "ready"  # the only one that is billed
    LOST = "lost"
    DELETING = "deleting"


class Volume(TenantOwned):
    """The row goes once its files have. Whoever adds to what a node holds has the lock of that node's pool."""

    id = id_field("vol")
    name = models.CharField()
    type = models.ForeignKey(VolumeType, models.PROTECT, related_name="+")
    owner = models.ForeignKey(User, models.PROTECT, related_name="+")
    api_key = models.ForeignKey(ApiKey, models.PROTECT, null=True, related_name="+", db_index=False)
    labels = models.JSONField(default=dict)
    state = models.CharField(default=VolumeState.READY)
    size_gib = models.PositiveIntegerField()
    used_mib = models.PositiveIntegerField(null=True)
    placed = models.BooleanField(default=False)  # a node has been given it, so it may have files
    node = models.ForeignKey(Node, models.PROTECT, null=True, related_name="+")  # of a node-local one that is placed
    eraser = models.ForeignKey(Node, models.PROTECT, null=True, related_name="+")
    eraser_asked_at = models.DateTimeField(null=True)
    list_price_micros_per_hour = models.PositiveBigIntegerField()  # of one GiB, as is the next
    price_micros_per_hour = models.PositiveBigIntegerField()
    priced_at = models.DateTimeField()
    created_at = models.DateTimeField(default=clock.now)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["tenant", "name"], condition=~Q(state="deleting"), name="volume_named_once")
        ]

    @property
    def size_mib(self) -> int:
        return self.size_gib * MIB_PER_GIB


class Mount(models.Model):
    """It is in some pools, or on one node."""

    id = models.CharField(primary_key=True)
    description = models.CharField(default="")
    source = models.JSONField()
    pools = models.JSONField(default=list)
    node = models.ForeignKey(Node, models.PROTECT, null=True, related_name="+")


class MountGrant(TenantOwned):
    mount = models.ForeignKey(Mount, models.CASCADE, related_name="+")
    read_only = models.BooleanField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant", "mount"], name="mount_granted_once")]
