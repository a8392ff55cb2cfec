"""Balances, usage, credit and the ledger, as the REST API has them."""

from datetime import datetime
from enum import StrEnum
from typing import Literal

from pydantic import Field

from gpuaas.protocol.exports import UseFilter
from gpuaas.protocol.fields import MAX_MICROS, Input, Note
from gpuaas.protocol.resource import Moment, Resource

UNFILLED_SKU_PREFIX = "unfilled:"  # before the id of the offer whose fraction answers for the rest of its card


class Mode(StrEnum):
    PREPAID = "prepaid"
    POSTPAID = "postpaid"
    INTERNAL = "internal"


class Balance(Resource):
    balance_micros: int = Field(
        description="Funds and credit, less what is owed, uninvoiced, and its tax. Counts use that is not yet posted."
    )
    burn_micros_per_hour: int = Field(description="What running workloads, volumes and commitments cost, before tax.")
    currency: str
    mode: str = Field(description="`prepaid`, `postpaid` or `internal`.")
    spendable_micros: int | None = Field(description="The balance, plus any credit limit. Null: no limit.")
    runs_out_at: datetime | None = Field(description="At the present burn.")
    funds_micros: int = Field(description="Cash paid ahead.")
    credit_micros: int = Field(description="Granted credit that is left. It is spent first.")
    uninvoiced_micros: int = Field(description="Use that no invoice has yet, after granted credit.")
    uninvoiced_tax_micros: int
    owed_micros: int = Field(description="On issued invoices.")
    credit_limit_micros: int


class Forecast(Resource):
    """Of use at its price, before granted credit and tax."""

    month: str
    spent_micros: int
    forecast_micros: int = Field(description="Assumes the present burn or the last week's mean, whichever is higher.")


class UsageFilter(UseFilter):
    format: Literal["json", "csv", "xlsx", "focus"] = Field(
        "json", description="All but `json` stream every match, unpaged. `focus` is FOCUS 1.2, in whole UTC days."
    )
    since: Moment | None = Field(None, description="Records that had not ended by then.")
    until: Moment | None = Field(None, description="Records that started before then.")


class UsageRecord(Resource):
    """One stretch of use at one price: cost = floor(price × (units × elapsed − covered) / hour)."""

    id: str
    workload_id: str
    workload_name: str
    member: str
    api_key_id: str | None
    meter: str = Field(
        description="`gpu`, `unfilled` (the empty part of a card that the workload keeps closed), "
        "`storage` (the workload is a volume, in GiB), or `commitment` for its fee."
    )
    sku: str
    gpu_type: str
    units: int
    list_price_micros_per_hour: int
    price_micros_per_hour: int
    started_at: datetime
    ended_at: datetime | None
    elapsed_ms: int
    covered_ms: int = Field(description="Of units × elapsed, what a commitment has paid for.")
    cost_micros: int
    cost_centre: str
    labels: dict[str, str]
    unit: str = Field(description="What `units` counts: `GPU`, `Slice`, `Fraction`, `Card` or `GiB`.")
    gpus: float = Field(description="How much of whole GPUs its units are together.")


class Transfer(Resource):
    """One entry of the ledger: the amount leaves one account and enters another."""

    id: str
    at: datetime
    kind: str = Field(description="Such as `usage`, `grant`, `payment` or `invoice`.")
    debit: str
    credit: str
    amount_micros: int
    usage_id: str | None
    invoice_id: str | None
    payment_id: str | None
    memo: str


class GrantDraft(Input):
    amount_micros: int = Field(ge=-MAX_MICROS, le=MAX_MICROS, description="Negative, to take back unspent credit.")
    memo: Note = ""
    expires_at: Moment | None = None


class Grant(Resource):
    id: str
    amount_micros: int
    remaining_micros: int = Field(description="As of the last posting of use.")
    memo: str
    created_at: datetime
    expires_at: datetime | None
