"""What finance sets once for all invoices."""

from django.db.models import QuerySet

from billing.models import Seller, TaxRule
from billing.operations import parties
from billing.queries.parties import seller
from gpuaas.protocol import parties as wire
from gpuaas.protocol.tenants import Scope
from tenants.access import Actor
from tenants.rest.routes import Routes

route = Routes("Finance: seller and tax")


@route("GET finance/seller", Scope.FINANCE_READ, wire.Seller)
def get_seller(actor: Actor) -> Seller:
    """Read what invoices say about the seller."""
    return seller()


@route("PATCH finance/seller", Scope.FINANCE_WRITE, wire.Seller)
def change_seller(actor: Actor, body: wire.SellerChange) -> Seller:
    """Set the seller's name, address, tax id, bank details or payment terms."""
    return parties.change_seller(body, actor=actor)


@route.paged("GET finance/tax-rules", Scope.FINANCE_READ, wire.TaxRule)
def list_tax_rules(actor: Actor) -> QuerySet[TaxRule]:
    """List the tax table. A country that is not in it is not taxed."""
    return TaxRule.objects.order_by("pk")


@route("POST finance/tax-rules", Scope.FINANCE_WRITE, wire.TaxRule)
def set_tax_rule(actor: Actor, body: wire.TaxRuleDraft) -> TaxRule:
    """Set or replace a country's tax, for invoices that are issued from now on."""
    return parties.set_tax_rule(body, actor=actor)


@route("DELETE finance/tax-rules/{country}", Scope.FINANCE_WRITE)
def delete_tax_rule(actor: Actor, country: str) -> None:
    """Stop taxing a country."""
    parties.delete_tax_rule(country, actor=actor)
