from django.db import models

from gpuaas.common.ids import id_field
from tenants.models import TenantOwned


class Price(models.Model):
    """The list price of one unit of a SKU, until the next price takes effect."""

    id = id_field("prc")
    sku = models.CharField()
    price_micros_per_hour = models.PositiveBigIntegerField()
    effective_at = models.DateTimeField()

    class Meta:
        indexes = [models.Index(fields=["sku", "-effective_at", "-id"], name="price_at_a_moment")]


class Discount(TenantOwned):
    id = id_field("dsc")
    sku = models.CharField(default="")  # empty: all
    percent = models.PositiveIntegerField()
    starts_at = models.DateTimeField()
    ends_at = models.DateTimeField(null=True)


class Commitment(TenantOwned):
    """Its fee is a usage record that is open for its term."""

    id = id_field("com")
    pool = models.CharField()
    gpu_type = models.CharField()
    gpus = models.PositiveIntegerField()
    price_micros_per_hour = models.PositiveBigIntegerField()  # for each GPU
    starts_at = models.DateTimeField()
    ends_at = models.DateTimeField()
    state = models.CharField(default="scheduled")  # then "active", then "ended"
