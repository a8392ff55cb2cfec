from django.db import models

from gpuaas.common import clock
from provisioning.catalog.models import Offer
from provisioning.workloads.models import Run
from tenants.models import TenantOwned


class Trial(TenantOwned):
    """What one run has shown. A profile is a tenant's latest trials with one key."""

    run = models.OneToOneField(Run, models.CASCADE, primary_key=True, related_name="+")
    key = models.CharField()
    offer = models.ForeignKey(Offer, models.PROTECT, related_name="+", db_index=False)
    precision = models.CharField(default="")
    simulated = models.BooleanField(default=False)
    started_at = models.DateTimeField(default=clock.now)
    tally = models.JSONField()  # the scheduler's
    ran_out = models.BooleanField(default=False)  # of GPU memory

    class Meta:
        indexes = [models.Index(fields=["tenant", "key"], name="trial_of_profile")]
