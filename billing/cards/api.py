from django.db.models import QuerySet

from billing.cards import queries
from billing.cards.models import Attempt, Dispute, Refund
from billing.cards.operations import attempts, progress, recharging, refunds, saved_cards
from gpuaas.common.errors import find
from gpuaas.protocol import cards as wire
from gpuaas.protocol.invoices import PaymentFilter
from gpuaas.protocol.tenants import Scope
from tenants.access import Actor
from tenants.rest.routes import Routes

route = Routes("Cards")
finance_route = Routes("Finance: cards")

_BEGINS_ATTEMPT = {"status": 201, "finish": progress.finish}


@route("GET wallet", Scope.BILLING_READ, wire.Wallet)
def get_wallet(actor: Actor) -> wire.Wallet:
    """Read how the tenant can pay: cards, the saved card, auto-recharge and bank details."""
    return queries.describe_wallet(actor.tenant)


@route("POST top-ups", Scope.BILLING_WRITE, wire.StartedCardAttempt, **_BEGINS_ATTEMPT)
def top_up(actor: Actor, body: wire.TopUp) -> Attempt:
    """Add funds by card.

    A decline answers 402. An attempt that is `pending` is finished in the background: read it, and do not pay again.
    """
    return attempts.begin_top_up(body, actor=actor)


@route("POST invoices/{invoice_id}/card-payments", Scope.BILLING_WRITE, wire.StartedCardAttempt, **_BEGINS_ATTEMPT)
def pay_invoice(actor: Actor, invoice_id: str, body: wire.CardChoice) -> Attempt:
    """Pay what is due on an invoice by card."""
    return attempts.begin_invoice_payment(invoice_id, body, actor=actor)


@route("POST saved-card", Scope.BILLING_WRITE, wire.StartedCardAttempt, **_BEGINS_ATTEMPT)
def save_card(actor: Actor) -> Attempt:
    """Save a card through Checkout, without paying. It replaces any other."""
    return attempts.begin_saving_card(actor=actor)


@route("DELETE saved-card", Scope.BILLING_WRITE)
def remove_card(actor: Actor) -> None:
    """Remove the saved card, which switches auto-recharge off."""
    saved_cards.remove(actor=actor)


@route("POST auto-recharge", Scope.BILLING_WRITE, wire.Wallet)
def set_auto_recharge(actor: Actor, body: wire.AutoRechargeDraft) -> wire.Wallet:
    """Switch auto-recharge on, or change its terms."""
    recharging.switch_on(body, actor=actor)
    return queries.describe_wallet(actor.tenant)


@route("DELETE auto-recharge", Scope.BILLING_WRITE)
def stop_auto_recharge(actor: Actor) -> None:
    """Switch auto-recharge off."""
    recharging.withdraw_consent(actor=actor)


@route.paged("GET card-attempts", Scope.BILLING_READ, wire.CardAttempt)
def list_card_attempts(actor: Actor) -> QuerySet[Attempt]:
    """List the tries at charging or saving a card."""
    return queries.attempts()


@route("GET card-attempts/{attempt_id}", Scope.BILLING_READ, wire.CardAttempt)
def get_card_attempt(actor: Actor, attempt_id: str) -> Attempt:
    """Read how a try at charging or saving a card went."""
    return find(queries.attempts(), pk=attempt_id)


@route.paged("GET refunds", Scope.BILLING_READ, wire.Refund, queries.with_tenant_slugs)
def list_refunds(actor: Actor) -> QuerySet[Refund]:
    """List the tenant's refunds."""
    return queries.refunds()


def _finish_refund(refund_id: str) -> wire.Refund:
    return queries.describe_refund(refunds.finish(refund_id))


@finance_route(
    "POST finance/payments/{payment_id}/refunds", Scope.FINANCE_WRITE, wire.Refund, status=201, finish=_finish_refund
)
def refund_payment(actor: Actor, payment_id: str, body: wire.RefundDraft) -> wire.Refund:
    """Refund cash that is unspent.

    A card is refunded through Stripe. For a bank transfer, this records money that you send back yourself.
    """
    return queries.describe_refund(refunds.begin(payment_id, body, actor=actor))


@finance_route.paged("GET finance/refunds", Scope.FINANCE_READ, wire.Refund, queries.with_tenant_slugs)
def list_all_refunds(actor: Actor, query: PaymentFilter) -> QuerySet[Refund]:
    """List all tenants' refunds."""
    return queries.refunds().filter(tenant__slug=query.tenant) if query.tenant else queries.refunds()


@finance_route.paged("GET finance/disputes", Scope.FINANCE_READ, wire.Dispute, queries.with_tenant_slugs)
def list_disputes(actor: Actor, query: PaymentFilter) -> QuerySet[Dispute]:
    """List disputed card payments."""
    return queries.disputes().filter(tenant__slug=query.tenant) if query.tenant else queries.disputes()
