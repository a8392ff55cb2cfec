"""List prices, discounts and commitments, as the REST API has them."""

from datetime import datetime
from typing import Annotated

from pydantic import Field, StringConstraints

from gpuaas.protocol.fields import HourlyPrice, Input, Slug, matching
from gpuaas.protocol.resource import Moment, Resource

Sku = Annotated[
    str,
    StringConstraints(max_length=70),
    matching(r"(volume:)?[a-z0-9]([a-z0-9.-]*[a-z0-9])?", "an offer's id, or volume: and a volume type's id"),
]


class Price(Resource):
    id: str
    sku: str = Field(description="An offer's id.")
    price_micros_per_hour: int
    effective_at: datetime


class PriceDraft(Input):
    price_micros_per_hour: HourlyPrice
    effective_at: Moment | None = Field(None, description="By default, now. Never in the past.")


class Discount(Resource):
    id: str
    sku: str = Field(description="An offer's id, or one such as `volume:local`. Empty: all offers and volumes.")
    percent: int
    starts_at: datetime
    ends_at: datetime | None


class DiscountDraft(Input):
    sku: Sku | None = Field(None, description="An offer's id, or one such as `volume:local`. By default, all.")
    percent: int = Field(ge=1, le=100)
    starts_at: Moment | None = Field(None, description="By default, now.")
    ends_at: Moment | None = None


class Commitment(Resource):
    id: str
    pool: str
    gpu_type: str
    gpus: int
    price_micros_per_hour: int = Field(description="For each GPU, used or not.")
    starts_at: datetime
    ends_at: datetime
    state: str = Field(description="`scheduled`, `active` or `ended`.")


class CommitmentDraft(Input):
    pool: Slug = "default"
    gpu_type: Slug
    gpus: int = Field(ge=1, le=10_000)
    price_micros_per_hour: HourlyPrice = Field(le=10**9, description="For each GPU, used or not.")
    starts_at: Moment | None = Field(None, description="By default, now.")
    ends_at: Moment
