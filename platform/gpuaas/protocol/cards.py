"""Paying by card, refunds and disputes, as the REST API has them."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from gpuaas.protocol.fields import MAX_MICROS, Amount, Input, Name
from gpuaas.protocol.resource import Resource


class CardChoice(Input):
    pay_with: Literal["checkout", "saved_card"] = Field(
        "checkout", description="`checkout` answers with the address of Stripe's page. `saved_card` charges at once."
    )
    save_card: bool = Field(False, description="Keep the card that is entered at Checkout, in place of any other.")


class TopUp(CardChoice):
    amount_micros: Amount


class CardAttempt(Resource):
    """One try at charging or saving a card."""

    id: str
    purpose: str = Field(description="`top_up`, `invoice`, `auto_recharge` or `save_card`.")
    pay_with: str
    state: str = Field(
        description="`pending` until Stripe answers, `open` while Checkout waits for the payer, "
        "then `succeeded`, `failed` or `expired`."
    )
    amount_micros: int
    invoice_id: str | None
    payment_id: str | None
    failure_code: str = Field(description="`card_declined`, `authentication_required`, `mismatch` or `not_charged`.")
    failure: str
    created_at: datetime


class StartedCardAttempt(CardAttempt):
    checkout_url: str | None = Field(description="Where to send the payer, while the attempt is `open`.")


class SavedCard(Resource):
    brand: str
    last4: str
    exp_month: int
    exp_year: int
    saved_at: datetime


class AutoRechargeDraft(Input):
    threshold_micros: int = Field(ge=0, le=MAX_MICROS, description="Recharge when the balance is this or less.")
    amount_micros: Amount
    monthly_cap_micros: Amount = Field(description="The most that is charged automatically in one UTC month.")
    consent: bool = Field(description="Must be true: you allow these charges to the saved card while you are away.")


class AutoRecharge(Resource):
    enabled: bool
    threshold_micros: int
    amount_micros: int
    monthly_cap_micros: int
    charged_this_month_micros: int
    consent: str = Field(description="What was agreed to.")
    consented_by: str
    consented_at: datetime
    off_because: str


class Wallet(Resource):
    """How a tenant can pay."""

    accepts_cards: bool
    why_no_cards: str
    simulated: bool = Field(description="Cards go to the demo's stand-in for Stripe.")
    min_micros: int | None = Field(description="Of one card payment.")
    max_micros: int | None
    saved_card: SavedCard | None
    auto_recharge: AutoRecharge | None
    bank_details: str = Field(description="Where to send a bank transfer.")


class RefundDraft(Input):
    amount_micros: Amount | None = Field(None, description="By default, all of the payment that is unspent.")
    reason: Name


class Refund(Resource):
    id: str
    tenant: str
    payment_id: str
    amount_micros: int
    state: str = Field(description="`pending`, `succeeded` or `failed`. A failed one has returned to the funds.")
    reason: str
    failure: str
    created_at: datetime


class Dispute(Resource):
    id: str
    tenant: str
    payment_id: str
    reference: str = Field(description="Its id in Stripe's dashboard, where it is answered.")
    amount_micros: int
    status: str = Field(description="Stripe's, such as `needs_response`, `under_review`, `won` or `lost`.")
    reason: str
    created_at: datetime
