from django.db.models import Q
from django.db.models.functions import Lower
from django.http import HttpRequest

from billing.api import customers as api
from billing.models import Customer
from billing.queries import documents, prices
from billing.queries.balances import describe_customers
from frontend.pages.declare import Page, page
from frontend.pages.finance.settings import country_names
from frontend.pages.listing import Listing, chosen, listing
from gpuaas.common import clock
from gpuaas.protocol.billing import Mode
from gpuaas.protocol.fields import Input, Note
from gpuaas.protocol.invoices import FinanceDocumentFilter
from gpuaas.protocol.tenants import Scope
from tenants.access import Actor
from tenants.models import Tenant

_MODES = {
    Mode.PREPAID: "Pays ahead, and stops when its funds run out.",
    Mode.POSTPAID: "Pays each month's invoice, and stops at its credit limit.",
    Mode.INTERNAL: "Pays nothing and has no limit. Its use is charged back.",
}
_LATEST_DOCUMENTS = 6
_LATEST_TERMS = 20  # grants, discounts and commitments, of each; those that still hold come first


class _Wanted(Input):
    search: Note = ""
    mode: Mode | None = None


def tenant_choices() -> list[tuple[str, str]]:
    return list(Tenant.objects.order_by(Lower("name"), "slug").values_list("slug", "name"))


@page(Scope.FINANCE_READ)
def accounts(request: HttpRequest, actor: Actor) -> Page:
    wanted = chosen(_Wanted, request)
    legal_names = Customer.objects.filter(name__icontains=wanted.search).values("pk")
    rows = api.list_customers(actor).filter(
        Q(name__icontains=wanted.search) | Q(slug__icontains=wanted.search) | Q(pk__in=legal_names)
    )
    if wanted.mode == Mode.PREPAID:  # which a tenant also is before billing has met it
        rows = rows.exclude(pk__in=Customer.objects.exclude(mode=Mode.PREPAID).values("pk"))
    elif wanted.mode:
        rows = rows.filter(pk__in=Customer.objects.filter(mode=wanted.mode).values("pk"))
    context = {"accounts": listing(request, rows, describe_customers), "wanted": wanted, "modes": _MODES}
    return Page("finance/accounts.html", context)


@page(Scope.FINANCE_READ)
def account(request: HttpRequest, actor: Actor, slug: str) -> Page:
    customer, countries = api.get_customer(actor, slug), country_names()
    issued = documents.narrowed(documents.invoices_and_credit_notes(), FinanceDocumentFilter(tenant=slug))
    grants = api.list_tenant_credits(actor, slug).alias(is_spent=Q(remaining_micros=0))
    context = {
        "account": customer,
        "modes": _MODES,
        "countries": countries,
        "country": countries.get(customer.profile.country),
        "now": clock.now(),
        "documents": Listing(documents.describe_documents(issued.order_by("-pk")[:_LATEST_DOCUMENTS]), None),
        "grants": grants.order_by("is_spent", "-pk")[:_LATEST_TERMS],
        "discounts": api.list_tenant_discounts(actor, slug).order_by("-ends_at", "-pk")[:_LATEST_TERMS],
        "commitments": api.list_tenant_commitments(actor, slug).order_by("-ends_at", "-pk")[:_LATEST_TERMS],
        "skus": prices.prices().order_by("sku").values_list("sku", flat=True).distinct(),
        "transfers": listing(request, api.list_tenant_ledger(actor, slug).select_related("usage")),
    }
    return Page("finance/account.html", context)
