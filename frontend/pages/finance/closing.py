from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from billing.api import closing as api
from billing.queries import documents, drafts, reports
from billing.queries.parties import seller
from frontend.pages.declare import Page, page
from frontend.pages.listing import Listing, chosen, listing
from gpuaas.common.errors import NotFound
from gpuaas.protocol.resource import Paging
from gpuaas.protocol.tenants import Scope
from tenants.access import Actor
from tenants.queries import tenant_named

_MONTHS_PER_PAGE = 12


@page(Scope.FINANCE_READ)
def months(request: HttpRequest, actor: Actor) -> Page:
    cursor = chosen(Paging, request).cursor
    left = [each for each in reversed(reports.months_since(reports.first_month())) if not cursor or each < cursor]
    shown = left[:_MONTHS_PER_PAGE]
    states = Listing([drafts.describe_month(each) for each in shown], shown[-1] if shown != left else None)
    return Page("finance/months.html", {"months": states, "seller": seller()})


@page(Scope.FINANCE_READ)
def month(request: HttpRequest, actor: Actor, month: str) -> Page:
    state = api.get_month(actor, month)
    context = {"month": state, "all_invoices": state.invoices + state.tenants_to_invoice, "seller": seller()}
    if state.tenants_to_invoice:
        context["drafts"] = listing(request, api.list_drafts(actor, month), drafts.describe_drafts)
    else:
        context["documents"] = listing(request, documents.invoices().filter(month=month), documents.describe_documents)
    return Page("finance/month.html", context)


@page(Scope.FINANCE_READ)
def draft(request: HttpRequest, actor: Actor, month: str, slug: str) -> Page | HttpResponse:
    state, tenant = api.get_month(actor, month), tenant_named(slug)
    if invoice := documents.invoices().filter(tenant=tenant, month=month).first():
        return _issued(request, invoice.pk)
    if not api.list_drafts(actor, month).filter(pk=tenant.pk).exists():
        raise NotFound(f"{tenant.name} has no use to invoice for that month.")
    context = {"month": state, "document": drafts.describe_draft(tenant, month), "seller": seller()}
    return Page("finance/draft.html", context)


def _issued(request: HttpRequest, invoice_id: str) -> HttpResponse:
    """A page that is open is loaded afresh, since a refresh would keep the draft's address and heading."""
    if "HX-Request" in request.headers:
        return HttpResponse(headers={"HX-Refresh": "true"})
    return redirect("finance_invoice", invoice_id)
