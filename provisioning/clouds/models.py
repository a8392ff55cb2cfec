from datetime import datetime
from enum import StrEnum

from django.db import models
from django.db.models import Q

from gpuaas.common import clock
from gpuaas.common.encrypted import EncryptedJSONField
from gpuaas.common.ids import id_field
from gpuaas.scheduler.model import MIG, Shape
from gpuaas.scheduler.scaling.model import ScalingPolicy
from provisioning.catalog.models import GpuType
from provisioning.fleet.models import Node, Pool
from tenants.models import Tenant

_LEAST_BILLED_MS = 60_000
_SIZES = ("gpus", "cpu_milli", "memory_mib", "disk_mib")


class Install(models.Model):
    """The one row whose id tags this install's machines, and no other's."""

    id = id_field("gpuaas")
    only = models.BooleanField(unique=True)


class Account(models.Model):
    id = models.CharField(primary_key=True)
    name = models.CharField()
    provider = models.CharField()
    pool = models.ForeignKey(Pool, models.PROTECT, related_name="+")
    enabled = models.BooleanField(default=True)
    removed = models.BooleanField(default=False)  # kept for its past rentals
    settings = models.JSONField(default=dict)
    keys = EncryptedJSONField(default=dict)
    regions_used = models.JSONField(default=list)  # the reconciler looks there even after the settings drop one

    failed_joins = models.PositiveIntegerField(default=0)  # in a row

    checking = models.BooleanField(default=True)
    checked_at = models.DateTimeField(null=True)
    findings = models.JSONField(default=list)
    listed_at = models.DateTimeField(null=True)
    list_at = models.DateTimeField(default=clock.now)
    reconcile_at = models.DateTimeField(default=clock.now)

    class Meta:
        verbose_name = "cloud account"


class Machinery(models.Model):
    """A machine type in one zone and market. Sizes are what workloads can use of it."""

    account = models.ForeignKey(Account, models.PROTECT, related_name="+")
    machine_type = models.CharField()
    region = models.CharField()
    zone = models.CharField()
    spot = models.BooleanField()
    gpu_type = models.ForeignKey(GpuType, models.PROTECT, related_name="+")
    gpus = models.PositiveIntegerField()

    class Meta:
        abstract = True

    @property
    def market(self) -> str:
        return "spot" if self.spot else "on-demand"


class Listing(Machinery):
    id = id_field("lst")
    cpu_milli = models.PositiveIntegerField()
    memory_mib = models.PositiveIntegerField()
    disk_mib = models.PositiveIntegerField()
    boot_s = models.PositiveIntegerField()
    cloud_micros_per_hour = models.PositiveBigIntegerField(null=True)
    override_micros_per_hour = models.PositiveBigIntegerField(null=True)
    enabled = models.BooleanField(default=True)
    on_sale = models.BooleanField(default=True)  # as of the last reading
    proven = models.BooleanField(default=False)  # a node has joined from it, and its type and sizes are that node's
    resting_until = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["account", "machine_type", "zone", "spot"], name="listing_once"),
        ]

    @property
    def micros_per_hour(self) -> int | None:
        return self.cloud_micros_per_hour if self.override_micros_per_hour is None else self.override_micros_per_hour

    def could_hold(self, shape: Shape, *, spot: bool) -> bool:
        """One of its ranks. `spot` is whether it may run there. A new node has no card under MIG."""
        fits = all(getattr(self, name) >= getattr(shape, name) for name in _SIZES) and shape.part.sharing != MIG
        return fits and self.gpu_type_id == shape.gpu_type and (spot or not self.spot)


class RentalState(StrEnum):
    ORDERED = "ordered"  # nothing has been sent
    LAUNCHING = "launching"  # its request is stored, and may have been sent
    BOOTING = "booting"
    SERVING = "serving"
    TERMINATING = "terminating"  # until the cloud confirms
    ENDED = "ended"


class Rental(Machinery):
    """One attempt to rent one machine, in one zone. Its id is the launch's client token, and the machine's tag."""

    id = id_field("rent")
    pool = models.ForeignKey(Pool, models.PROTECT, related_name="+")
    listing = models.ForeignKey(Listing, models.PROTECT, related_name="+")
    for_tenant = models.ForeignKey(Tenant, models.PROTECT, null=True, related_name="+")
    for_workloads = models.JSONField(default=list)
    micros_per_hour = models.PositiveBigIntegerField()
    on_demand_micros_per_hour = models.PositiveBigIntegerField()  # of the same machine, for the saving from spot

    state = models.CharField(default=RentalState.ORDERED)
    reason = models.CharField(default="")
    request = EncryptedJSONField(default=dict)  # it holds the join token
    unanswered = models.BooleanField(default=False)  # its launch may have had an effect; later, its end has had none
    join_token_digest = models.CharField(default="", db_index=True)
    machine_id = models.CharField(null=True)  # noqa: DJ001
    node = models.OneToOneField(Node, models.PROTECT, null=True, related_name="+")
    leaving = models.BooleanField(default=False)  # it takes no more work, and goes when it is empty
    taken_back = models.BooleanField(default=False)  # by the spot market
    wasted = models.BooleanField(default=False)  # `for_tenant` cancelled, or hardly used it

    # Whoever moves `due_at` on holds the lease until then, and calls the cloud with no transaction open.
    due_at = models.DateTimeField(default=clock.now)
    tries = models.PositiveIntegerField(default=0)

    ordered_at = models.DateTimeField(default=clock.now)
    join_by = models.DateTimeField()
    launched_at = models.DateTimeField(null=True)
    joined_at = models.DateTimeField(null=True)
    idle_since = models.DateTimeField(null=True)
    missing_since = models.DateTimeField(null=True)  # from the cloud's listings
    released_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [
            models.Index(fields=["pool"], condition=Q(ended_at=None), name="rentals_of_pool"),
            models.Index(fields=["pool", "ended_at"], name="rentals_of_period"),
            models.Index(fields=["for_tenant", "ordered_at"], condition=Q(wasted=True), name="rentals_wasted"),
        ]

    def billed_ms(self, until: datetime) -> int:
        if self.launched_at is None or until <= self.launched_at:
            return 0
        return max(_LEAST_BILLED_MS, (min(until, self.ended_at or until) - self.launched_at) // clock.MILLISECOND)

    def cost_micros(self, until: datetime) -> int:
        return self.micros_per_hour * self.billed_ms(until) // 3_600_000


class Scaling(models.Model):
    """A pool's settings for renting, and what its autoscaler has learned. The pool's lock guards it."""

    pool = models.OneToOneField(Pool, models.PROTECT, primary_key=True, related_name="+")
    mode = models.CharField(null=True)  # noqa: DJ001  (null follows the scheduler's default, as does the next)
    eagerness = models.FloatField(null=True)
    max_nodes = models.PositiveIntegerField(default=4)
    max_node_micros_per_hour = models.PositiveBigIntegerField(null=True)
    max_micros_per_hour = models.PositiveBigIntegerField(null=True)
    max_micros_per_month = models.PositiveBigIntegerField(null=True)
    shutdown_after_s = models.PositiveIntegerField(default=3600)
    # Longer is kinder to those who stop an instance, and lets them hold a node at the operator's cost.
    keep_files_s = models.PositiveIntegerField(null=True, default=3600)
    memory = models.JSONField(default=dict)

    @property
    def policy(self) -> ScalingPolicy:
        chosen = {name: getattr(self, name) for name in ("mode", "eagerness")}
        return ScalingPolicy(**{name: value for name, value in chosen.items() if value is not None})


class DemandSample(models.Model):
    pool = models.ForeignKey(Pool, models.PROTECT, related_name="+", db_index=False)
    at = models.DateTimeField()
    demand_gpus = models.FloatField()
    forecast_gpus = models.FloatField()
    forecast_for = models.DateTimeField()
    owned_gpus = models.FloatField()
    rented_gpus = models.FloatField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["pool", "at"], name="demand_sampled_once")]


class Alert(models.Model):
    """Something that the operator should see to. Dismissed, it comes back if its cause outlasts a lull."""

    id = id_field("alr")
    key = models.CharField(unique=True)
    kind = models.CharField()
    text = models.CharField()
    first_at = models.DateTimeField(default=clock.now)
    last_at = models.DateTimeField(default=clock.now)
    dismissed_at = models.DateTimeField(null=True)
