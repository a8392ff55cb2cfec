"""Gives a document its number, and makes it final."""

from typing import Any

from billing.models import Customer, Document, DocumentKind, Series
from gpuaas.common import outbox
from gpuaas.protocol.billing import Mode
from gpuaas.protocol.invoices import Content

DOCUMENT_ISSUED = "document_issued"
_SERIES = {DocumentKind.INVOICE: "INV", DocumentKind.CREDIT_NOTE: "CN", DocumentKind.RECEIPT: "RCT"}
_INTERNAL_SERIES = "CB"  # chargeback is no sale, so it stays out of the series that a tax office reads


def issue(customer: Customer, kind: DocumentKind, content: Content, **fields: Any) -> Document:
    """The series stays locked until the transaction ends, so numbers follow the order of commits."""
    internal = content.mode == Mode.INTERNAL and kind != DocumentKind.RECEIPT
    series, _ = Series.objects.select_for_update().get_or_create(pk=_INTERNAL_SERIES if internal else _SERIES[kind])
    series.last += 1
    series.save()
    document = Document.objects.create(
        tenant_id=customer.pk,
        kind=kind,
        series=series.pk,
        sequence=series.last,
        tax_micros=content.tax_micros,
        total_micros=content.total_micros,
        content=content.model_dump(mode="json"),
        **fields,
    )
    outbox.record(DOCUMENT_ISSUED, document.pk)
    return document
