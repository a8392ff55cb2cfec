"""Attempts that charge the saved card, with nobody at Stripe's page."""

from billing.cards import stripe_calls
from billing.cards.models import Attempt, AutoRecharge, Card, Purpose
from billing.cards.operations import intents
from billing.cards.stripe_client import Declined, Rejected
from gpuaas.common import clock


def advance(attempt: Attempt, card: Card) -> None:
    """It looks before it sends, because an earlier call may have charged the card and never answered."""
    try:
        intent_id = stripe_calls.find_intent(attempt, card)
        if intent_id is None and _is_still_wanted(attempt, card):
            intent_id = stripe_calls.charge(attempt, card)
    except Declined as decline:
        return intents.decline(attempt, decline.code, str(decline))
    except Rejected as rejection:
        return intents.fail(attempt, "not_charged", f"Stripe refused it: {rejection}")
    if intent_id is None:
        return intents.fail(attempt, "not_charged", "It was given up before it reached Stripe.")
    return intents.reread(intent_id)


def _is_still_wanted(attempt: Attempt, card: Card) -> bool:
    is_allowed = AutoRecharge.objects.filter(tenant=attempt.tenant_id, enabled=True).exists()
    return (
        clock.now() - attempt.created_at < stripe_calls.RESEND_WITHIN
        and Card.objects.filter(pk=card.pk, removed=False).exists()
        and (is_allowed or attempt.purpose != Purpose.AUTO_RECHARGE)
    )
