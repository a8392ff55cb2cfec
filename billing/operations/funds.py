"""Who may spend."""

from django.db import transaction

from billing import queries
from billing.models import Book, Transfer, UsageRecord
from gpuaas.common import hints, live, outbox
from gpuaas.common.errors import Invalid, Unfunded
from gpuaas.common.money import format_money
from gpuaas.protocol.billing import Grant
from tenants import audit
from tenants.access import Actor
from tenants.models import Tenant

FUNDS_RAN_OUT = "funds_ran_out"


@transaction.atomic
def grant_credit(tenant: Tenant, grant: Grant, *, actor: Actor) -> Transfer:
    if grant.amount_micros == 0:
        raise Invalid({"amount_micros": "Must not be zero."})
    giving = grant.amount_micros > 0
    transfer = Transfer.objects.create(
        tenant=tenant,
        kind="grant" if giving else "correction",
        debit=Book.GRANTS if giving else Book.FUNDS,
        credit=Book.FUNDS if giving else Book.GRANTS,
        amount_micros=abs(grant.amount_micros),
        memo=grant.memo,
    )
    audit.record(actor, "credit.grant", tenant.slug, tenant=tenant, **grant.model_dump())
    hints.push(live.news(live.tenant_group(tenant.pk), "balance"), live.news(live.OPERATORS, "balance"))
    return transfer


def require_funds(tenant: Tenant) -> None:
    balance_micros = queries.balance(tenant).balance_micros
    if balance_micros <= 0:
        raise Unfunded(f"{tenant.name} has a balance of {format_money(balance_micros)}. Ask the operator for credit.")


def report_empty_funds() -> None:
    spending = set(UsageRecord.objects.filter(ended_at=None).values_list("tenant", flat=True).distinct())
    for tenant_id in spending - queries.funded(spending):
        outbox.record(FUNDS_RAN_OUT, tenant_id)
