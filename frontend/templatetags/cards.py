"""What the card buttons need to know, so that any page can include them."""

from django import template

from billing.cards import queries
from gpuaas.protocol.cards import Wallet
from tenants.models import Tenant

register = template.Library()


@register.simple_tag
def wallet_of(tenant: Tenant) -> Wallet:
    return queries.describe_wallet(tenant)
