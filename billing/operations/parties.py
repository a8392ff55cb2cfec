"""The two sides of an invoice, and the tax between them."""

from typing import Any

from babel import Locale
from django.db import transaction

from billing.models import Customer, Seller, TaxRule, UsageRecord
from billing.operations.ledger import announce, lock_customer
from gpuaas.common.errors import Invalid, find
from gpuaas.protocol import parties as wire
from gpuaas.protocol.tenants import Scope
from tenants import audit
from tenants.access import Actor
from tenants.models import Tenant

_CLEARABLE = (*wire.PartyChange.model_fields, "order_number", "bank_details")
_NOT_COUNTRIES = {"EU", "EZ", "QO", "UN", "XA", "XB", "ZZ"}


@transaction.atomic
def change_customer(tenant: Tenant, change: wire.ProfileChange, *, actor: Actor) -> Customer:
    """Use that is not yet invoiced goes on an invoice under the new terms."""
    customer = lock_customer(tenant)
    if Scope.FINANCE_WRITE not in actor.scopes:
        _check_keeps_country(customer, change)
    audit.record(actor, "billing.change", tenant.slug, tenant=tenant, **_apply(customer, change))
    announce(tenant.pk)
    return customer


@transaction.atomic
def change_seller(change: wire.SellerChange, *, actor: Actor) -> Seller:
    seller, _ = Seller.objects.select_for_update().get_or_create(pk=1)
    audit.record(actor, "seller.change", "seller", **_apply(seller, change))
    return seller


@transaction.atomic
def set_tax_rule(draft: wire.TaxRuleDraft, *, actor: Actor) -> TaxRule:
    """It holds for every invoice that is issued from now on."""
    _check_country(draft.country)
    fields = {**draft.model_dump(exclude={"country", "rate_percent"}), "rate_ppm": round(draft.rate_percent * 10_000)}
    rule, _ = TaxRule.objects.update_or_create(fields, country=draft.country)
    audit.record(actor, "tax_rule.set", draft.country, **draft.model_dump())
    return rule


@transaction.atomic
def delete_tax_rule(country: str, *, actor: Actor) -> None:
    find(TaxRule.objects.all(), pk=country.upper()).delete()
    audit.record(actor, "tax_rule.delete", country.upper())


def countries() -> dict[str, str]:
    """English names, by ISO 3166 code."""
    names = Locale("en").territories
    return {code: name for code, name in names.items() if code.isalpha() and code not in _NOT_COUNTRIES}


def _apply(party: Customer | Seller, change: wire.PartyChange) -> dict[str, Any]:
    if change.country:
        _check_country(change.country)
    fields = {name: "" if value is None else value for name, value in change.changes(*_CLEARABLE).items()}
    for name, value in fields.items():
        setattr(party, name, value)
    party.save(update_fields=list(fields))
    return fields


def _check_keeps_country(customer: Customer, change: wire.ProfileChange) -> None:
    """The tax is that of the day of issue, so a tenant could move away from it after a month of use."""
    moves = "country" in change.model_fields_set and customer.country not in ("", change.country)
    if moves and UsageRecord.objects.filter(tenant=customer.pk).exists():
        raise Invalid({"country": "It decides the tax on what is used already. Ask the operator to change it."})


def _check_country(code: str) -> None:
    if code not in countries():
        raise Invalid({"country": f"'{code}' is not an ISO 3166 country code. The United Kingdom's is GB."})
