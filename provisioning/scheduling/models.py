"""What the cycle remembers. Only the holder of the pool's lock writes these rows."""

from django.db import models

from provisioning.fleet.models import Pool
from tenants.models import TenantOwned


class Agenda(models.Model):
    """What one cycle of a pool leaves for the next, and the pool's totals as it left them."""

    pool = models.OneToOneField(Pool, models.PROTECT, primary_key=True, related_name="+")
    promised = models.JSONField(default=list)
    wake_at = models.DateTimeField(null=True)
    sampled_at = models.DateTimeField(null=True)
    capacity_milli = models.PositiveBigIntegerField(default=0)
    free_milli = models.PositiveBigIntegerField(default=0)
    lent_milli = models.PositiveBigIntegerField(default=0)
    mix = models.JSONField(default=list)  # the requests seen lately, as the scheduler stores them
    stranded_milli = models.JSONField(default=dict)  # by the id of each node that has any


class Standing(TenantOwned):
    """A tenant in a pool, as of the last cycle. There is no row while there is nothing to say."""

    pool = models.ForeignKey(Pool, models.PROTECT, related_name="+")
    recent_milli = models.JSONField(default=dict)  # the scheduler's decayed use
    share = models.JSONField(default=dict)  # the fields of the scheduler's `Share`
    # The ids of its first waiting workloads. A place on each workload would rewrite them all at every start.
    queue = models.JSONField(default=list)
    waiting_count = models.PositiveIntegerField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant", "pool"], name="standing_once")]


class Count(models.Model):
    """One of the vectors in which the scheduler keeps what it has learned about run times and waits."""

    pool = models.ForeignKey(Pool, models.PROTECT, related_name="+", db_index=False)
    key = models.CharField()
    vector = models.BinaryField()
    taught_at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["pool", "key"], name="count_once")]


class ShareSample(models.Model):
    """One step of one span of the fairness chart."""

    pool = models.ForeignKey(Pool, models.PROTECT, related_name="+", db_index=False)
    span = models.CharField()
    at = models.DateTimeField()
    beats = models.PositiveIntegerField(default=0)
    sums_milli = models.JSONField(default=dict)  # by tenant id: used, entitled and guaranteed, summed over the beats

    class Meta:
        constraints = [models.UniqueConstraint(fields=["pool", "span", "at"], name="share_sample_once")]
