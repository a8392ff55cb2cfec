from unicodedata import normalize

from django.http import HttpRequest

from billing.api import seller as api
from billing.operations.parties import countries
from frontend.pages.declare import Page, page
from frontend.pages.listing import listing
from gpuaas.protocol.tenants import Scope
from tenants.access import Actor
from tenants.queries import finance_keys

KEY_SCOPES = {
    Scope.FINANCE_READ: "See every tenant's invoices, payments and ledger",
    Scope.FINANCE_WRITE: "Close months, record payments, and change terms, credit and tax",
}


def country_names() -> dict[str, str]:
    """By code, in the order of their names. Decomposed, Åland sorts under A."""
    return dict(sorted(countries().items(), key=lambda each: normalize("NFD", each[1])))


@page(Scope.FINANCE_READ)
def settings(request: HttpRequest, actor: Actor) -> Page:
    names, rules = country_names(), api.list_tax_rules(actor).in_bulk()
    context = {
        "seller": api.get_seller(actor),
        "countries": names,
        "tax_rules": [(name, rules[code]) for code, name in names.items() if code in rules],
        "keys": listing(request, finance_keys(actor)),
        "scopes": KEY_SCOPES.items(),
    }
    return Page("finance/settings.html", context)
