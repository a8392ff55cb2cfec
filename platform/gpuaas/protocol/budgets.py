"""Budgets, cost centres and the alerts that they raise, as the REST API has them."""

from datetime import date, datetime
from typing import Annotated

from pydantic import Field

from gpuaas.protocol.fields import Amount, Email, Input, Name, Slug
from gpuaas.protocol.resource import Day, Resource

COST_CENTRE_LABEL = "cost-centre"
Percents = Annotated[list[Annotated[int, Field(ge=1, le=1000)]], Field(max_length=10)]


class CostCentre(Resource):
    id: str
    code: str
    name: str


class CostCentreDraft(Input):
    code: Slug = Field(description="What a launch gives as its `cost_centre`.")
    name: Name


class CostCentreRule(Resource):
    required: bool


class CostCentreRuleChange(Input):
    required: bool = Field(description="Whether every launch must name a cost centre.")


class Budget(Resource):
    """It counts use at its price, before granted credit and tax."""

    id: str
    name: str
    member: str = Field(description="Empty: everyone.")
    cost_centre: str = Field(description="Empty: all.")
    amount_micros: int
    monthly: bool
    starts_on: date = Field(description="Of a monthly budget: this month's first day.")
    ends_on: date = Field(description="The last day that counts.")
    alert_percents: list[int]
    hard_stop: bool
    spent_micros: int
    burn_micros_per_hour: int


class BudgetDraft(Input):
    name: Name
    member: Email | None = None
    cost_centre: Slug | None = None
    amount_micros: Amount
    starts_on: Day | None = Field(None, description="With no dates, it begins anew each UTC month.")
    ends_on: Day | None = None
    alert_percents: Percents = [50, 80, 100]
    hard_stop: bool = Field(False, description="Once it is spent, stop its workloads and refuse new ones.")


class BudgetChange(Input):
    name: Name | None = None
    amount_micros: Amount | None = None
    alert_percents: Percents | None = None
    hard_stop: bool | None = None


class Notice(Resource):
    id: str
    at: datetime
    kind: str = Field(description="Such as `budget`, `low_funds`, `no_funds` or `overdue`.")
    text: str
