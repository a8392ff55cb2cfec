from django.http import HttpRequest

from billing.api import customers as api
from billing.queries.ledger import describe_payments
from frontend.pages.declare import Page, page
from frontend.pages.finance.accounts import tenant_choices
from frontend.pages.listing import Listing, chosen, listing
from gpuaas.protocol.invoices import PaymentFilter
from gpuaas.protocol.tenants import Scope
from tenants.access import Actor


@page(Scope.FINANCE_READ)
def payments(request: HttpRequest, actor: Actor) -> Page:
    wanted = chosen(PaymentFilter, request)
    found, tenants = listing(request, api.list_all_payments(actor, wanted), describe_payments), tenant_choices()
    names = dict(tenants)
    rows = [(names[payment.tenant], payment) for payment in found.rows]
    context = {"payments": Listing(rows, found.next_cursor), "wanted": wanted, "tenants": tenants}
    return Page("finance/payments.html", context)
