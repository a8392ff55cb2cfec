"""Balances, usage and the ledger, as the REST API has them."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from gpuaas.protocol.fields import MAX_MICROS, Input, Note, Slug
from gpuaas.protocol.node import Id
from gpuaas.protocol.resource import Moment, Resource


class Balance(Resource):
    balance_micros: int = Field(description="Counts use that is not yet posted to the ledger.")
    burn_micros_per_hour: int = Field(description="What the running workloads cost.")
    currency: str


class UsageFilter(Input):
    format: Literal["json", "csv"] = Field("json", description="`csv` streams every matching record, unpaged.")
    workload: Id | None = None
    gpu_type: Slug | None = None
    since: Moment | None = Field(None, description="Records that had not ended by then.")
    until: Moment | None = Field(None, description="Records that started before then.")


class UsageRecord(Resource):
    """One stretch of use at one price: cost = floor(price × units × elapsed / hour)."""

    id: str
    workload_id: str
    workload_name: str
    member: str
    api_key_id: str | None
    sku: str
    gpu_type: str
    units: int
    price_micros_per_hour: int
    started_at: datetime
    ended_at: datetime | None
    elapsed_ms: int
    cost_micros: int
    labels: dict[str, str]


class Transfer(Resource):
    """One entry of the ledger: the amount leaves one account and enters another."""

    id: str
    at: datetime
    kind: str = Field(description="`grant`, `usage` or `correction`.")
    debit: str
    credit: str
    amount_micros: int
    usage_id: str | None
    memo: str


class Grant(Input):
    amount_micros: int = Field(ge=-MAX_MICROS, le=MAX_MICROS, description="Negative, to take back a mistaken grant.")
    memo: Note = ""
