from enum import StrEnum

from django.db import models
from django.db.models import Q

from gpuaas.common import clock
from gpuaas.common.ids import id_field
from tenants.models import TenantOwned


class DocumentKind(StrEnum):
    INVOICE = "invoice"
    CREDIT_NOTE = "credit_note"
    RECEIPT = "receipt"


class Document(TenantOwned):
    """An invoice, a credit note or a receipt. The database refuses to change or delete one."""

    id = id_field("doc")
    kind = models.CharField()
    series = models.CharField()
    sequence = models.PositiveIntegerField()
    issued_at = models.DateTimeField(default=clock.now)
    month = models.CharField(default="")
    due_on = models.DateField(null=True)
    corrects = models.ForeignKey("self", models.PROTECT, null=True, related_name="+")
    tax_micros = models.BigIntegerField()
    total_micros = models.BigIntegerField()  # a credit note's is negative
    content = models.JSONField()  # all that it says, as `gpuaas.protocol.invoices.Content`

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["series", "sequence"], name="document_number_once"),
            models.UniqueConstraint(fields=["tenant", "month"], condition=Q(kind="invoice"), name="invoice_a_month"),
        ]

    @property
    def number(self) -> str:
        return f"{self.series}-{self.sequence:06}"


class Series(models.Model):
    """The last number given. It commits with its document, which a database sequence would not: hence no gaps."""

    id = models.CharField(primary_key=True)
    last = models.PositiveIntegerField(default=0)


class MonthClose(models.Model):
    """Finance has asked for every tenant's invoice for a month. A worker issues them."""

    month = models.CharField(primary_key=True)
    asked_at = models.DateTimeField(default=clock.now)
    finished_at = models.DateTimeField(null=True)
