"""Finance's work on tenants' accounts: terms, credit, discounts and payments."""

from django.db.models import QuerySet

from billing.models import Commitment, Discount, Grant, Payment, Transfer
from billing.operations import grants, payments
from billing.operations.parties import change_customer
from billing.operations.prices import end_discount, give_discount
from billing.queries import ledger, prices
from billing.queries.balances import describe_customers
from gpuaas.protocol import billing as wire
from gpuaas.protocol import invoices as wire_invoices
from gpuaas.protocol import parties as wire_parties
from gpuaas.protocol import prices as wire_prices
from gpuaas.protocol.tenants import Scope
from tenants.access import Actor
from tenants.models import Tenant
from tenants.queries import tenant_named
from tenants.rest.routes import Routes

route = Routes("Finance: accounts")


@route.paged("GET finance/tenants", Scope.FINANCE_READ, wire_parties.Customer, describe_customers)
def list_customers(actor: Actor) -> QuerySet[Tenant]:
    """List tenants, with their terms and balances."""
    return Tenant.objects.order_by("pk")


@route("GET finance/tenants/{slug}", Scope.FINANCE_READ, wire_parties.Customer)
def get_customer(actor: Actor, slug: str) -> wire_parties.Customer:
    """Read a tenant's terms and balance."""
    return describe_customers([tenant_named(slug)])[0]


@route("PATCH finance/tenants/{slug}", Scope.FINANCE_WRITE, wire_parties.Customer)
def change_terms(actor: Actor, slug: str, body: wire_parties.TermsChange) -> wire_parties.Customer:
    """Make a tenant prepaid, postpaid or internal, or change its billing details."""
    change_customer(tenant_named(slug), body, actor=actor)
    return get_customer(actor, slug)


@route.paged("GET finance/tenants/{slug}/ledger", Scope.FINANCE_READ, wire.Transfer)
def list_tenant_ledger(actor: Actor, slug: str) -> QuerySet[Transfer]:
    """List a tenant's ledger entries."""
    return ledger.ledger().filter(tenant=tenant_named(slug))


@route.paged("GET finance/tenants/{slug}/credits", Scope.FINANCE_READ, wire.Grant)
def list_tenant_credits(actor: Actor, slug: str) -> QuerySet[Grant]:
    """List the credit that a tenant was granted."""
    return ledger.grants().filter(tenant=tenant_named(slug))


@route("POST finance/tenants/{slug}/credits", Scope.FINANCE_WRITE, wire.Transfer, status=201)
def grant_credit(actor: Actor, slug: str, body: wire.GrantDraft) -> Transfer:
    """Grant credit to a tenant."""
    return grants.grant_credit(tenant_named(slug), body, actor=actor)


@route.paged("GET finance/tenants/{slug}/discounts", Scope.FINANCE_READ, wire_prices.Discount)
def list_tenant_discounts(actor: Actor, slug: str) -> QuerySet[Discount]:
    """List a tenant's discounts."""
    return prices.discounts().filter(tenant=tenant_named(slug))


@route("POST finance/tenants/{slug}/discounts", Scope.FINANCE_WRITE, wire_prices.Discount, status=201)
def create_discount(actor: Actor, slug: str, body: wire_prices.DiscountDraft) -> Discount:
    """Give a tenant a discount on launches and starts."""
    return give_discount(tenant_named(slug), body, actor=actor)


@route("DELETE finance/discounts/{discount_id}", Scope.FINANCE_WRITE, wire_prices.Discount)
def delete_discount(actor: Actor, discount_id: str) -> Discount:
    """End a discount now."""
    return end_discount(discount_id, actor=actor)


@route.paged("GET finance/tenants/{slug}/commitments", Scope.FINANCE_READ, wire_prices.Commitment)
def list_tenant_commitments(actor: Actor, slug: str) -> QuerySet[Commitment]:
    """List a tenant's commitments."""
    return prices.commitments().filter(tenant=tenant_named(slug))


@route.paged("GET finance/payments", Scope.FINANCE_READ, wire_invoices.Payment, ledger.describe_payments)
def list_all_payments(actor: Actor, query: wire_invoices.PaymentFilter) -> QuerySet[Payment]:
    """List the payments that have arrived."""
    return ledger.payments().filter(tenant__slug=query.tenant) if query.tenant else ledger.payments()


@route("POST finance/tenants/{slug}/payments", Scope.FINANCE_WRITE, wire_invoices.Payment, status=201)
def record_bank_transfer(actor: Actor, slug: str, body: wire_invoices.BankTransfer) -> wire_invoices.Payment:
    """Record a bank transfer: a top-up, or all or part of an invoice."""
    return ledger.describe_payments([payments.record_bank_transfer(tenant_named(slug), body, actor=actor)])[0]


@route("POST finance/payments/{payment_id}/reverse", Scope.FINANCE_WRITE, wire_invoices.Payment)
def reverse_bank_transfer(actor: Actor, payment_id: str, body: wire_invoices.Reversal) -> wire_invoices.Payment:
    """Undo a bank transfer that was recorded by mistake, or recalled."""
    return ledger.describe_payments([payments.reverse_bank_transfer(payment_id, body.reason, actor=actor)])[0]
