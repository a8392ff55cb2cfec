from datetime import date

from django.db import models

from billing import months
from gpuaas.common import clock
from gpuaas.common.ids import id_field
from tenants.models import TenantOwned


class CostCentre(TenantOwned):
    """Usage names it by its code, and outlives it."""

    id = id_field("cc")
    code = models.CharField()
    name = models.CharField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant", "code"], name="cost_centre_once")]


class Budget(TenantOwned):
    id = id_field("bud")
    name = models.CharField()
    member = models.CharField(default="")  # an email address; empty: everyone
    cost_centre = models.CharField(default="")  # empty: all
    amount_micros = models.PositiveBigIntegerField()
    starts_on = models.DateField(null=True)  # with no dates it begins anew each month
    ends_on = models.DateField(null=True)
    alert_percents = models.JSONField()
    hard_stop = models.BooleanField(default=False)

    def covers(self, member: str, cost_centre: str) -> bool:
        return self.member in ("", member) and self.cost_centre in ("", cost_centre)

    def period(self, today: date) -> tuple[date, date]:
        """Its first and its last day."""
        return (self.starts_on, self.ends_on) if self.starts_on and self.ends_on else months.days(months.of(today))


class Notice(TenantOwned):
    """An alert or a reminder, as it was emailed and as the billing page shows it."""

    id = id_field("ntc")
    key = models.CharField()  # names the occasion, so that it is told once
    kind = models.CharField()
    text = models.CharField()
    at = models.DateTimeField(default=clock.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["tenant", "key"], name="notice_once")]
