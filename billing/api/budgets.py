from django.db.models import QuerySet

from billing.models import Budget, CostCentre, Notice
from billing.operations import budgets, cost_centres
from billing.queries import budgets as queries
from billing.queries.parties import customer_of
from gpuaas.protocol import budgets as wire
from gpuaas.protocol.tenants import Scope
from tenants.access import Actor
from tenants.rest.routes import Routes

route = Routes("Budgets")


@route.paged("GET budgets", Scope.BILLING_READ, wire.Budget, queries.describe_budgets)
def list_budgets(actor: Actor) -> QuerySet[Budget]:
    """List budgets, with what is spent of each."""
    return queries.budgets()


@route("POST budgets", Scope.BUDGETS_WRITE, wire.Budget, status=201)
def create_budget(actor: Actor, body: wire.BudgetDraft) -> wire.Budget:
    """Set a budget for the tenant, a member or a cost centre."""
    return queries.describe_budgets([budgets.create_budget(body, actor=actor)])[0]


@route("PATCH budgets/{budget_id}", Scope.BUDGETS_WRITE, wire.Budget)
def change_budget(actor: Actor, budget_id: str, body: wire.BudgetChange) -> wire.Budget:
    """Change a budget."""
    return queries.describe_budgets([budgets.change_budget(budget_id, body, actor=actor)])[0]


@route("DELETE budgets/{budget_id}", Scope.BUDGETS_WRITE)
def delete_budget(actor: Actor, budget_id: str) -> None:
    """Delete a budget."""
    budgets.delete_budget(budget_id, actor=actor)


@route.paged("GET notices", Scope.BILLING_READ, wire.Notice)
def list_notices(actor: Actor) -> QuerySet[Notice]:
    """List budget alerts, warnings about funds, and reminders."""
    return queries.notices()


@route.paged("GET cost-centres", Scope.BILLING_READ, wire.CostCentre)
def list_cost_centres(actor: Actor) -> QuerySet[CostCentre]:
    """List cost centres."""
    return queries.cost_centres()


@route("POST cost-centres", Scope.BUDGETS_WRITE, wire.CostCentre, status=201)
def create_cost_centre(actor: Actor, body: wire.CostCentreDraft) -> CostCentre:
    """Define a cost centre."""
    return cost_centres.create_cost_centre(body, actor=actor)


@route("DELETE cost-centres/{centre_id}", Scope.BUDGETS_WRITE)
def delete_cost_centre(actor: Actor, centre_id: str) -> None:
    """Delete a cost centre.

    Workloads and usage keep its code.
    """
    cost_centres.delete_cost_centre(centre_id, actor=actor)


@route("GET cost-centre-rule", Scope.BILLING_READ, wire.CostCentreRule)
def get_cost_centre_rule(actor: Actor) -> wire.CostCentreRule:
    """Read whether every launch must name a cost centre."""
    return wire.CostCentreRule(required=customer_of(actor.tenant).requires_cost_centre)


@route("PATCH cost-centre-rule", Scope.BUDGETS_WRITE, wire.CostCentreRule)
def set_cost_centre_rule(actor: Actor, body: wire.CostCentreRuleChange) -> wire.CostCentreRuleChange:
    """Require a cost centre at launch, or stop requiring one."""
    cost_centres.require_cost_centre(body.required, actor=actor)
    return body
