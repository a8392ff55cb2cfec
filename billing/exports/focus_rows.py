"""Each kind of FOCUS row, without the columns that say whose it is."""

from collections.abc import Iterator
from datetime import date
from decimal import Decimal

from billing import months
from billing.exports.amortising import Share
from billing.exports.table import Row, hours
from billing.models import Document, DocumentKind, Meter
from billing.queries.documents import content_of
from billing.queries.drafts import describe_unfilled
from gpuaas.common.money import as_decimal

_NOTHING = as_decimal(0)
_CORRECTION = "Correction"


def midnight(day: date) -> str:
    return f"{day.isoformat()}T00:00:00Z"


def on_demand(charge: Row) -> Row:
    cost, terms = as_decimal(charge["micros"]), "preemptible" if charge["preemptible"] else "on demand"
    return {
        **_consumed(charge, charge["units"] * charge["elapsed_ms"] - charge["covered_ms"]),
        "ChargeDescription": f"{charge['sku']}, {terms}",
        "PricingCategory": "Dynamic" if charge["preemptible"] else "Standard",
        "BilledCost": cost,
        "EffectiveCost": cost,
    }


def unfilled(charge: Row) -> Row:
    return {**on_demand(charge), "ChargeDescription": _what(charge)}


def storage(charge: Row) -> Row:
    return {
        **on_demand(charge),
        "ChargeDescription": f"{charge['sku']}, storage",
        "ResourceType": "Volume",
        "ServiceCategory": "Storage",
        "ServiceSubcategory": "File Storage",
        "ServiceName": "GPU cloud volumes",
    }


def covered(charge: Row, unit_ms: int, share: Share) -> Row:
    return {
        **_consumed(charge, unit_ms),
        **_amortised(charge, share, "Used"),
        "ChargeDescription": f"{_what(charge)}, covered by a commitment",
    }


def purchase(fee: Row) -> Row:
    """Its effective cost is in the rows of covered use, and in `unused`."""
    gpu_ms = fee["units"] * fee["elapsed_ms"]
    return {
        **_priced(fee, gpu_ms),
        **_commitment(fee, fee["reference"], gpu_ms),
        "ChargeCategory": "Purchase",
        "ChargeFrequency": "Recurring",
        "ChargeDescription": f"{fee['sku']}, commitment",
        "PricingCategory": "Standard",
        "BilledCost": as_decimal(fee["micros"]),
        "EffectiveCost": _NOTHING,
    }


def unused(fee: Row, share: Share) -> Row:
    return {
        **_priced(fee, share.gpu_ms),
        **_amortised(fee, share, "Unused"),
        "ChargeDescription": f"{fee['sku']}, commitment left unused",
    }


def beyond_use(document: Document, day: date) -> Iterator[Row]:
    """What lies between a document's exact charges and its total. The amounts are the ledger's."""
    content = content_of(document)
    is_invoice = document.kind == DocumentKind.INVOICE
    if is_invoice:
        exact = sum(line.use.exact_micros for line in content.lines if line.use)
        carried = [line for line in content.lines if line.kind == "adjustment"]
        credit = content.net_micros - content.rounding_micros - exact - sum(each.amount_micros for each in carried)
        amounts = [("Credit", "Granted credit applied", credit), ("Adjustment", "Rounding", content.rounding_micros)]
        amounts += [("Adjustment", each.description, each.amount_micros) for each in carried]
    else:
        amounts = [("Credit", each.description, each.amount_micros) for each in content.lines if each.kind != "tax"]
    amounts += [("Tax", each.description, each.amount_micros) for each in content.lines if each.kind == "tax"]
    for category, description, micros in amounts:
        if micros:
            yield {
                "ChargePeriodStart": midnight(day.replace(day=1) if is_invoice else day),
                "ChargePeriodEnd": midnight(day + months.DAY),
                "ChargeCategory": category,
                "ChargeClass": None if is_invoice else _CORRECTION,
                "ChargeFrequency": "One-Time",
                "ChargeDescription": description,
                **dict.fromkeys(("BilledCost", "EffectiveCost", "ContractedCost", "ListCost"), as_decimal(micros)),
                "x_Posted": True,
            }


def _what(charge: Row) -> str:
    sku: str = charge["sku"]
    return describe_unfilled(sku, charge["gpu_milli"]) if charge["meter"] == Meter.UNFILLED else sku


def _priced(charge: Row, unit_ms: int) -> Row:
    quantity, is_fee = hours(unit_ms), charge["meter"] == Meter.COMMITMENT
    listed, agreed = as_decimal(charge["list_price_micros_per_hour"]), as_decimal(charge["price_micros_per_hour"])
    terms = "commitment" if is_fee else "preemptible" if charge["preemptible"] else "on-demand"
    return {
        "ChargePeriodStart": midnight(charge["day"]),
        "ChargePeriodEnd": midnight(charge["day"] + months.DAY),
        "ChargeCategory": "Usage",
        "ChargeClass": _CORRECTION if charge["late_from"] else None,
        "ChargeFrequency": "Usage-Based",
        "PricingQuantity": quantity,
        "PricingUnit": f"{charge['unit']}-Hours",
        "ListUnitPrice": listed,
        "ListCost": _product(listed, quantity),
        "ContractedUnitPrice": agreed,
        "ContractedCost": _product(agreed, quantity),
        "ResourceId": charge["workload_id"] or charge["reference"],
        "ResourceName": _commitment_name(charge) if is_fee else charge["workload_name"],
        "ResourceType": "Commitment" if is_fee else "Workload",
        "SkuId": charge["sku"],
        "SkuPriceId": f"{charge['sku']}:{terms}:{charge['list_price_micros_per_hour']}",
        "SkuMeter": charge["meter"],
        "Tags": charge["labels"] or None,
        "x_Member": charge["member"],
        "x_ApiKeyId": charge["api_key_id"],
        "x_CostCentre": charge["cost_centre"],
        "x_GpuType": charge["gpu_type"],
        "x_UsageId": charge["usage_id"],
        "x_Posted": charge["posted"],
    }


def _consumed(charge: Row, unit_ms: int) -> Row:
    row = _priced(charge, unit_ms)
    return {**row, "ConsumedQuantity": row["PricingQuantity"], "ConsumedUnit": row["PricingUnit"]}


def _commitment(charge: Row, commitment_id: str, gpu_ms: int) -> Row:
    return {
        "CommitmentDiscountId": commitment_id,
        "CommitmentDiscountName": _commitment_name(charge),
        "CommitmentDiscountCategory": "Usage",
        "CommitmentDiscountType": "Commitment",
        "CommitmentDiscountQuantity": hours(gpu_ms),
        "CommitmentDiscountUnit": "GPU-Hours",
    }


def _commitment_name(charge: Row) -> str:
    return f"Commitment of {charge['gpu_type']}"


def _amortised(charge: Row, share: Share, status: str) -> Row:
    return {
        **_commitment(charge, share.commitment_id, share.gpu_ms),
        "CommitmentDiscountStatus": status,
        "PricingCategory": "Committed",
        "BilledCost": _NOTHING,
        "EffectiveCost": as_decimal(share.micros),
    }


def _product(price: Decimal, quantity: Decimal) -> Decimal:
    """Not rounded, since FOCUS wants it to equal the product. It keeps a point, or a reader may infer an integer."""
    product = (price * quantity).normalize()
    return product if product % 1 else product + _NOTHING
