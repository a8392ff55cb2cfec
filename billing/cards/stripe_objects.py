"""The parts of Stripe's objects that we read. Amounts are in minor units, and every status is an open set."""

from datetime import datetime

from pydantic import BaseModel

ATTEMPT_TAG = "gpuaas_attempt"
REFUND_TAG = "gpuaas_refund"


class Tagged(BaseModel):
    id: str
    metadata: dict[str, str] | None = None

    def tag(self, name: str) -> str:
        return (self.metadata or {}).get(name, "")


class BalanceTransaction(BaseModel):
    """In the currency that the Stripe account settles in, which need not be ours."""

    id: str
    amount: int
    fee: int
    currency: str


class CardDetails(BaseModel):
    brand: str
    last4: str
    exp_month: int
    exp_year: int


class PaymentMethod(BaseModel):
    id: str
    created: datetime
    customer: str | None = None
    card: CardDetails | None = None


class Charge(BaseModel):
    balance_transaction: BalanceTransaction | None = None


class PaymentError(BaseModel):
    code: str | None = None
    decline_code: str | None = None
    message: str | None = None


class PaymentIntent(Tagged):
    status: str
    amount_received: int
    currency: str
    latest_charge: Charge | None = None
    payment_method: PaymentMethod | None = None
    last_payment_error: PaymentError | None = None


class SetupIntent(BaseModel):
    status: str
    payment_method: PaymentMethod | None = None


class Session(Tagged):
    status: str | None = None
    url: str | None = None
    payment_intent: str | None = None
    setup_intent: SetupIntent | None = None


class Refund(Tagged):
    amount: int
    status: str | None = None
    failure_reason: str | None = None
    balance_transaction: BalanceTransaction | None = None
    failure_balance_transaction: BalanceTransaction | None = None


class Dispute(BaseModel):
    id: str
    amount: int
    currency: str
    status: str
    reason: str
    balance_transactions: list[BalanceTransaction]


class Mentioned(Tagged):
    """What an event is about. A payload follows the endpoint's API version, so only fields of all versions are read."""

    id: str = ""
    object: str = ""
    payment_intent: str | None = None


class EventData(BaseModel):
    object: Mentioned


class Event(BaseModel):
    id: str
    type: str
    data: EventData
