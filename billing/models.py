from datetime import datetime
from enum import StrEnum

from django.db import models
from django.db.models import F, Q

from gpuaas.common import clock
from gpuaas.common.ids import id_field
from tenants.models import TenantOwned

MS_PER_HOUR = 3_600_000


class UsageRecord(TenantOwned):
    """One stretch of use at one price. It copies what it says about its workload, so that it never changes with it."""

    id = id_field("use")
    reference = models.CharField(db_index=True)  # the reporter's own name for the use: a run's id
    workload_id = models.CharField(db_index=True)
    workload_name = models.CharField()
    member = models.CharField()
    api_key_id = models.CharField(null=True)  # noqa: DJ001
    labels = models.JSONField(default=dict)
    sku = models.CharField()
    gpu_type = models.CharField()
    gpu_milli = models.PositiveIntegerField()  # of all the units together
    units = models.PositiveIntegerField()
    price_micros_per_hour = models.PositiveBigIntegerField()
    started_at = models.DateTimeField()
    billable_until = models.DateTimeField(null=True)  # while open: the end of a grace period, or a node's last report
    ended_at = models.DateTimeField(null=True)
    posted_until = models.DateTimeField()
    posted_micros = models.BigIntegerField(default=0)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["reference"], condition=Q(ended_at=None), name="usage_open_once"),
            models.CheckConstraint(condition=Q(ended_at__gte=F("started_at")), name="usage_ends_after_start"),
        ]
        indexes = [
            models.Index(fields=["tenant"], condition=Q(ended_at=None), name="usage_behind_balance"),
            models.Index(fields=["tenant", "-id"], name="usage_list_of_tenant"),
        ]

    def billed_until(self, moment: datetime) -> datetime:
        return max(self.started_at, min(moment, self.ended_at or self.billable_until or moment))

    def elapsed_ms_at(self, moment: datetime) -> int:
        return (self.billed_until(moment) - self.started_at) // clock.MILLISECOND

    def cost_micros_at(self, moment: datetime) -> int:
        """Always from the start, never summed over steps, so that rounding happens once."""
        return self.price_micros_per_hour * self.units * self.elapsed_ms_at(moment) // MS_PER_HOUR


class Book(StrEnum):
    """The accounts that the ledger keeps for each tenant."""

    FUNDS = "funds"  # what the tenant can spend
    GRANTS = "grants"  # what the operator gave away
    REVENUE = "revenue"


class Transfer(TenantOwned):
    """Double entry in one row, so the ledger balances by construction. The database refuses to change or delete it."""

    id = id_field("txn")
    at = models.DateTimeField(default=clock.now)
    kind = models.CharField()
    debit = models.CharField()
    credit = models.CharField()
    amount_micros = models.BigIntegerField()
    usage = models.ForeignKey(UsageRecord, models.PROTECT, null=True, related_name="+")
    memo = models.CharField(default="")

    class Meta:
        constraints = [
            models.CheckConstraint(
                condition=Q(amount_micros__gt=0) & ~Q(debit=F("credit")), name="transfer_moves_money"
            )
        ]
        indexes = [models.Index(fields=["tenant", "-id"], name="ledger_of_tenant")]


class Account(TenantOwned):
    """Credits less debits, kept by a trigger on transfers so that reading a balance does not sum the ledger."""

    book = models.CharField()
    balance_micros = models.DecimalField(max_digits=38, decimal_places=0)  # sums of 64-bit amounts outgrow 64 bits

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant", "book"], name="account_once")]
