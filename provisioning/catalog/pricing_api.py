"""Prices and commitments. They are billing's, but only the catalog and the fleet can tell whether one makes sense."""

from django.db.models import QuerySet

from billing.models import Commitment, Price
from billing.operations import commitments, prices
from billing.queries.prices import prices as all_prices
from gpuaas.common.errors import find, named
from gpuaas.protocol import prices as wire
from gpuaas.protocol.tenants import Scope
from provisioning.catalog.queries import gpu_types, offers
from provisioning.fleet.link import wake_cycle
from provisioning.fleet.queries import pools
from tenants.access import Actor
from tenants.queries import tenant_named
from tenants.rest.routes import Routes

route = Routes("Operator: prices")


@route.paged("GET operator/offers/{offer_id}/prices", Scope.OPERATOR_READ, wire.Price)
def list_prices(actor: Actor, offer_id: str) -> QuerySet[Price]:
    """List an offer's past, present and scheduled prices."""
    return all_prices().filter(sku=find(offers(), pk=offer_id).pk)


@route("POST operator/offers/{offer_id}/prices", Scope.OPERATOR_WRITE, wire.Price, status=201)
def set_price(actor: Actor, offer_id: str, body: wire.PriceDraft) -> Price:
    """Set an offer's list price, from now or from a later moment."""
    return prices.set_price(find(offers(), pk=offer_id).pk, body, actor=actor)


@route("DELETE operator/prices/{price_id}", Scope.OPERATOR_WRITE)
def withdraw_price(actor: Actor, price_id: str) -> None:
    """Withdraw a price that has not taken effect yet."""
    prices.withdraw_price(price_id, actor=actor)


@route("POST operator/tenants/{slug}/commitments", Scope.OPERATOR_WRITE, wire.Commitment, status=201)
def sell_commitment(actor: Actor, slug: str, body: wire.CommitmentDraft) -> Commitment:
    """Sell a tenant GPUs of one type for a term.

    They are added to its guarantee, and billed whether they are used or not. Use beyond them is on demand.
    """
    named(pools(), "pool", body.pool)
    named(gpu_types(), "gpu_type", body.gpu_type)
    commitment = commitments.sell_commitment(tenant_named(slug), body, actor=actor)
    wake_cycle(body.pool)
    return commitment


@route("DELETE operator/commitments/{commitment_id}", Scope.OPERATOR_WRITE, wire.Commitment)
def end_commitment(actor: Actor, commitment_id: str) -> Commitment:
    """End a commitment now, with no fee for the rest of its term."""
    commitment = commitments.end_commitment(commitment_id, actor=actor)
    wake_cycle(commitment.pool)
    return commitment
