from dataclasses import dataclass

from django.http import HttpRequest

from billing import months
from billing.queries import budgets as queries
from billing.queries.parties import customer_of
from billing.rating import MS_PER_HOUR
from frontend.pages.declare import Page, page
from frontend.pages.listing import listing
from gpuaas.common import clock
from gpuaas.protocol.budgets import Budget
from gpuaas.protocol.tenants import Scope
from tenants.access import Actor
from tenants.queries import members

_NEARLY_PERCENT = 80
_TONES = {"spent": "bad", "running out": "warn", "on track": "good"}


@dataclass(frozen=True)
class Progress:
    budget: Budget

    @property
    def percent(self) -> int:
        return 100 * self.budget.spent_micros // self.budget.amount_micros

    @property
    def left_micros(self) -> int:
        return self.budget.amount_micros - self.budget.spent_micros

    @property
    def lasts_ms(self) -> int | None:
        """At the present burn, if that would spend it before its period ends."""
        if self.left_micros <= 0 or not self.budget.burn_micros_per_hour:
            return None
        ms = self.left_micros * MS_PER_HOUR // self.budget.burn_micros_per_hour
        ends_at = months.midnight(self.budget.ends_on + months.DAY)
        return ms if ms < (ends_at - clock.now()) // clock.MILLISECOND else None

    @property
    def state(self) -> str:
        today = clock.now().date()
        if not self.budget.starts_on <= today <= self.budget.ends_on:
            return "ended" if self.budget.ends_on < today else "scheduled"
        if self.left_micros <= 0:
            return "spent"
        return "running out" if self.percent >= _NEARLY_PERCENT or self.lasts_ms else "on track"

    @property
    def tone(self) -> str:
        return _TONES.get(self.state, "neutral")


@page(Scope.BILLING_READ)
def budgets(request: HttpRequest, actor: Actor) -> Page:
    context = {
        "budgets": listing(request, queries.budgets(), lambda rows: [*map(Progress, queries.describe_budgets(rows))]),
        "cost_centres": queries.cost_centres().order_by("name"),
        "requires_cost_centre": customer_of(actor.tenant).requires_cost_centre,
        "emails": members().order_by("user__email").values_list("user__email", flat=True),
    }
    return Page("billing/budgets.html", context)
