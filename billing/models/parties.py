from django.db import models

from gpuaas.protocol.billing import Mode
from tenants.models import Tenant, TenantOwned


class Party(models.Model):
    """What an invoice says about one of its two sides."""

    name = models.CharField(default="")
    address = models.CharField(default="")
    country = models.CharField(default="")
    tax_id = models.CharField(default="")
    email = models.CharField(default="")

    class Meta:
        abstract = True


class Customer(Party, TenantOwned):
    """A tenant as billing sees it. Whoever changes its usage, ledger or documents holds this row's lock."""

    tenant = models.OneToOneField(Tenant, models.PROTECT, primary_key=True, related_name="+")
    mode = models.CharField(default=Mode.PREPAID)
    credit_limit_micros = models.PositiveBigIntegerField(default=0)
    order_number = models.CharField(default="")
    requires_cost_centre = models.BooleanField(default=False)
    open_month = models.CharField(default="")  # every month before it is invoiced


class Seller(Party):
    """The install's one row about whoever sends the invoices."""

    bank_details = models.CharField(default="")
    payment_days = models.PositiveIntegerField(default=30)
    block_after_days = models.PositiveIntegerField(default=14)


class TaxRule(models.Model):
    country = models.CharField(primary_key=True)
    name = models.CharField()
    rate_ppm = models.PositiveIntegerField()
    reverse_charge = models.BooleanField(default=False)  # for a customer that has a tax id
    note = models.CharField(default="")

    @property
    def rate_percent(self) -> float:
        return self.rate_ppm / 10_000
