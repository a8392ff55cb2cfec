from django.http import HttpRequest, HttpResponseRedirect
from django.urls import path, reverse

from billing.cards import queries
from billing.cards.models import State
from billing.queries import ledger
from frontend.pages.declare import Page, page
from frontend.pages.listing import chosen, listing
from frontend.templatetags.figures import amount
from gpuaas.common.errors import find
from gpuaas.protocol.fields import Input
from gpuaas.protocol.node import Id
from gpuaas.protocol.tenants import Scope
from tenants.access import Actor


class Returned(Input):
    attempt: Id | None = None


@page(Scope.BILLING_READ)
def payments(request: HttpRequest, actor: Actor) -> Page:
    """It tells how an attempt went: the one that the payer is back from, or else a charge that is in flight."""
    returned = queries.attempts().filter(pk=chosen(Returned, request).attempt).first()
    wallet = queries.describe_wallet(actor.tenant)
    context = {
        "wallet": wallet,
        "typed": {name: amount(value) for name, value in wallet.auto_recharge or () if name.endswith("_micros")},
        "attempt": returned or queries.charges_in_flight().first(),
        "payments": listing(request, ledger.payments(), ledger.describe_payments),
        "pending_refunds": queries.refunds().filter(state=State.PENDING).order_by("pk"),
    }
    return Page("cards/payments.html", context)


@page(Scope.BILLING_WRITE)
def go_on(request: HttpRequest, actor: Actor, attempt_id: str) -> HttpResponseRedirect:
    """Where a form leads once it has begun an attempt: to Checkout, or to the outcome."""
    attempt = find(queries.attempts(), pk=attempt_id)
    outcome = reverse("billing_payments", args=[actor.tenant.slug], query={"attempt": attempt.pk})
    return HttpResponseRedirect(attempt.checkout_url or outcome)


urlpatterns = [
    path("t/<id:slug>/billing/payments", payments, name="billing_payments"),
    path("t/<id:slug>/billing/payments/<id:attempt_id>", go_on, name="card_attempt"),
]
