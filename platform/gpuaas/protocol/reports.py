"""What the books say, as the REST API has it."""

from datetime import datetime

from pydantic import Field

from gpuaas.protocol.fields import Input, Slug
from gpuaas.protocol.resource import Resource


class SummaryFilter(Input):
    tenant: Slug | None = Field(None, description="By default, all tenants.")
    months: int = Field(12, ge=1, le=120, description="How many months of revenue, up to the present one.")


class MonthRevenue(Resource):
    """Before tax and rounding. Once the month is closed, none of it changes."""

    month: str
    gross_micros: int = Field(description="Use at its price, by the month of its invoice. Internal use is included.")
    credit_used_micros: int = Field(description="The part of it that granted credit paid for.")
    credit_notes_micros: int = Field(description="Those issued in this month, whichever month they correct.")
    net_micros: int


class Position(Resource):
    """Where the books stand now."""

    receivable_micros: int = Field(description="Invoiced and not yet paid, with tax.")
    unbilled_micros: int = Field(description="Use that no invoice has yet, after granted credit and before tax.")
    prepaid_micros: int = Field(description="Cash paid ahead: a liability. Use is taken from it when it is invoiced.")
    overdrawn_micros: int = Field(description="Cash that was taken back, beyond what there was.")
    credit_micros: int = Field(description="Granted credit that is neither spent nor expired.")
    tax_micros: int = Field(description="Invoiced, less credit notes. What you have remitted is not recorded here.")
    fees_micros: int = Field(description="What Stripe has kept.")
    write_offs_micros: int
    chargeback_micros: int = Field(description="Charged back to internal tenants.")


class TenantFigures(Position):
    slug: str
    name: str
    gross_micros: int = Field(description="Over the months that were asked for.")


class Age(Resource):
    """The invoices that are between so many days overdue. Both ends count."""

    from_days: int | None = Field(description="Null: not yet overdue.")
    to_days: int | None
    invoices: int
    due_micros: int


class BookBalance(Resource):
    """One of the two amounts is zero."""

    book: str
    debit_micros: int
    credit_micros: int


class TieOut(Resource):
    """A book's balance, and the same figure from outside the ledger."""

    book: str
    source: str
    ledger_micros: int
    source_micros: int


class Summary(Resource):
    """Of use that is posted: what runs now is posted after each full hour."""

    at: datetime
    currency: str
    tenant: str | None
    revenue: list[MonthRevenue] = Field(description="Oldest first, from the first month that had any.")
    position: Position
    ageing: list[Age]
    largest_tenants: list[TenantFigures] = Field(description="The ten with the most gross use in these months.")
    trial_balance: list[BookBalance]
    debit_micros: int
    credit_micros: int
    tie_outs: list[TieOut]
    balanced: bool = Field(description="Whether debits equal credits, and every tie-out agrees.")
