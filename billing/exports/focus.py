"""FOCUS 1.2, the FinOps Foundation's format for cost and usage. BilledCost over an InvoiceId is its total."""

from collections.abc import Iterator, Sequence
from functools import cache

from django.conf import settings

from billing import months
from billing.exports import focus_rows, selection
from billing.exports.amortising import Fees
from billing.exports.charges import charges
from billing.exports.register import billing_month
from billing.exports.table import Row, Table
from billing.models import Commitment, Document, DocumentKind, Meter
from billing.queries import documents, parties
from gpuaas.protocol.exports import Export, UseFilter
from tenants.models import Tenant

_COLUMNS = (
    *("BillingAccountId", "BillingAccountName", "BillingAccountType", "BillingCurrency", "BillingPeriodStart"),
    *("BillingPeriodEnd", "InvoiceId", "ChargePeriodStart", "ChargePeriodEnd", "ChargeCategory", "ChargeClass"),
    *("ChargeFrequency", "ChargeDescription", "BilledCost", "EffectiveCost", "ContractedCost", "ListCost"),
    *("ContractedUnitPrice", "ListUnitPrice", "PricingCategory", "PricingQuantity", "PricingUnit", "ConsumedQuantity"),
    *("ConsumedUnit", "CommitmentDiscountId", "CommitmentDiscountName", "CommitmentDiscountCategory"),
    *("CommitmentDiscountType", "CommitmentDiscountStatus", "CommitmentDiscountQuantity", "CommitmentDiscountUnit"),
    *("ResourceId", "ResourceName", "ResourceType", "SkuId", "SkuPriceId", "SkuPriceDetails", "SkuMeter", "Tags"),
    *("ServiceCategory", "ServiceSubcategory", "ServiceName", "ProviderName", "PublisherName", "InvoiceIssuerName"),
    *("x_Tenant", "x_Member", "x_ApiKeyId", "x_CostCentre", "x_GpuType", "x_UsageId", "x_Posted"),
)
_ROW_OF = {Meter.GPU: focus_rows.on_demand, Meter.UNFILLED: focus_rows.unfilled, Meter.STORAGE: focus_rows.storage}


def table(wanted: Export, tenants: Sequence[Tenant]) -> Table:
    seller = parties.as_seller(parties.seller()).name
    return Table(_COLUMNS, (row for each in tenants for row in _rows(wanted, each, seller)), for_spreadsheets=False)


def _rows(wanted: Export, tenant: Tenant, seller: str) -> Iterator[Row]:
    # Before the charges: an invoice's never change, so each invoice that is named here gets all of its rows.
    issued = list(documents.invoices_and_credit_notes().filter(tenant=tenant).order_by("pk"))
    invoices = {each.month: each for each in issued if each.kind == DocumentKind.INVOICE}

    @cache
    def heading(month: str) -> Row:
        return _heading(tenant, seller, month, invoices.get(month))

    for month, row in _use(wanted, tenant):
        yield {**heading(month), **row}
    if not selection.of_use(wanted):  # credit, tax and rounding belong to no member, key or workload
        for each in issued:
            month = billing_month(each)
            day = months.days(month)[1] if each.kind == DocumentKind.INVOICE else each.issued_at.date()
            if selection.holds(wanted, day, month):
                yield from (
                    {**_heading(tenant, seller, month, each), **row} for row in focus_rows.beyond_use(each, day)
                )


def _use(wanted: Export, tenant: Tenant) -> Iterator[tuple[str, Row]]:
    """Each row with its invoice's month."""
    commitments = Commitment.objects.filter(tenant=tenant)
    # A member's export has no purchases, yet its covered use still has its share of them.
    period = wanted.model_copy(update=dict.fromkeys(UseFilter.model_fields.keys() - {"gpu_type"}))
    purchases = list(charges(period, tenant, meter=Meter.COMMITMENT)) if commitments.exists() else []
    fees = Fees(commitments, purchases)
    for charge in charges(wanted, tenant):
        if charge["meter"] == Meter.COMMITMENT:
            continue
        if charge["micros"] or charge["units"] * charge["elapsed_ms"] != charge["covered_ms"]:
            yield charge["invoice_month"], _ROW_OF[charge["meter"]](charge)
        if charge["covered_ms"]:
            yield from ((charge["invoice_month"], focus_rows.covered(charge, *each)) for each in fees.cover(charge))
    if selection.of_use(wanted) == selection.of_use(period):
        yield from ((each["invoice_month"], focus_rows.purchase(each)) for each in purchases)
        yield from ((each["invoice_month"], focus_rows.unused(each, share)) for each, share in fees.unused())


def _heading(tenant: Tenant, seller: str, month: str, document: Document | None) -> Row:
    issuer = document.content["seller"]["name"] if document else seller
    return {
        "BillingAccountId": tenant.pk,
        "BillingAccountName": tenant.name,
        "BillingAccountType": "Tenant",
        "BillingCurrency": settings.CURRENCY,
        "BillingPeriodStart": focus_rows.midnight(months.days(month)[0]),
        "BillingPeriodEnd": focus_rows.midnight(months.end(month).date()),
        "InvoiceId": document.number if document else None,
        "ServiceCategory": "Compute",
        "ServiceSubcategory": "Containers",
        "ServiceName": "GPU cloud",
        "ProviderName": issuer,
        "PublisherName": issuer,
        "InvoiceIssuerName": issuer,
        "x_Tenant": tenant.slug,
    }
