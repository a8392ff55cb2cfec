"""Invoices, credit notes, receipts and payments, as the REST API has them."""

from datetime import date, datetime
from typing import Literal

from pydantic import Field

from gpuaas.protocol.fields import Amount, Input, Month, Name, Note, Slug
from gpuaas.protocol.node import Id
from gpuaas.protocol.parties import Party
from gpuaas.protocol.resource import Resource


class LineUse(Resource):
    """What a line is for. Use that agrees in all of the first eight fields shares a line."""

    late_from: str = Field(description="The month of the use, if it was reported after that month's close.")
    meter: str
    sku: str
    unit: str
    preemptible: bool
    list_price_micros_per_hour: int
    price_micros_per_hour: int
    unfilled_milli: int | None = Field(None, description="For the meter `unfilled`: thousandths of each card.")
    unit_ms: int = Field(description="Units × elapsed time.")
    covered_ms: int = Field(description="Of `unit_ms`, what a commitment has paid for.")
    exact_micros: int = Field(description="Before rounding.")


class Line(Resource):
    kind: str = Field(description="`usage`, `credit`, `adjustment`, `tax` or `payment`.")
    description: str
    amount_micros: int = Field(description="Whole minor units. A document's lines sum to its total.")
    use: LineUse | None = None


class Content(Resource):
    """All that a document says. It is stored as it is issued, so a field that is added here needs a default."""

    title: str
    seller: Party
    buyer: Party
    currency: str
    mode: str
    order_number: str
    lines: list[Line]
    net_micros: int = Field(description="What the tax is on.")
    tax_name: str = ""
    tax_rate_ppm: int = 0
    tax_micros: int = 0
    total_micros: int
    note: str = Field("", description="Why there is no tax, or what is corrected.")
    rounding_micros: int = Field(0, description="`net_micros` less the exact amount. It is booked in the ledger.")
    prepaid_micros: int = Field(0, description="What funds paid ahead settled when it was issued.")
    bank_details: str = ""
    simulated: bool = Field(description="Made by a demo.")


class Draft(Content):
    """The invoice that a month would get, from the use that is posted so far."""

    tenant: str
    month: str


class Document(Content):
    id: str
    kind: str = Field(description="`invoice`, `credit_note` or `receipt`.")
    number: str
    tenant: str
    month: str
    issued_at: datetime
    due_on: date | None
    corrects_id: str | None
    corrects_number: str | None
    state: str = Field(
        description="An invoice is `open`, `overdue`, `paid`, `credited`, `written_off` or `charged_back`. "
        "Other documents are `issued`."
    )
    due_micros: int = Field(description="What is still to pay.")


class DocumentFilter(Input):
    month: Month | None = None
    unpaid: bool | None = None


class FinanceDocumentFilter(DocumentFilter):
    tenant: Slug | None = None
    kind: Literal["invoice", "credit_note", "receipt"] | None = None


class LineEntry(Resource):
    """One usage record's part in a line."""

    usage_id: str
    workload_id: str
    workload_name: str
    member: str
    cost_centre: str
    units: int
    started_at: datetime
    ended_at: datetime | None
    elapsed_ms: int
    covered_ms: int
    exact_micros: int


class MonthChoice(Input):
    month: Month


class MonthState(Resource):
    month: str
    state: str = Field(description="`running`, `ended`, `closing` or `closed`.")
    invoices: int
    invoiced_micros: int
    tenants_to_invoice: int


class CreditNoteDraft(Input):
    amount_micros: Amount | None = Field(None, description="Before tax. By default, all that is not yet credited.")
    reason: Name


class WriteOff(Input):
    amount_micros: Amount | None = Field(None, description="By default, all that is due.")
    reason: Name


class Payment(Resource):
    id: str
    tenant: str
    method: str = Field(description="`card` or `bank_transfer`.")
    reference: str
    amount_micros: int
    returned_micros: int = Field(description="Refunded, disputed or reversed.")
    invoice_id: str | None
    receipt_id: str
    receipt_number: str
    memo: str
    received_at: datetime


class PaymentFilter(Input):
    tenant: Slug | None = None


class BankTransfer(Input):
    amount_micros: Amount
    reference: Name = Field(description="As on the bank statement. A tenant's transfers each need their own.")
    invoice: Id | None = Field(None, description="Paid first. The rest pays the oldest invoices, or stays as funds.")
    memo: Note = ""


class Reversal(Input):
    reason: Name
