"""Takes an attempt as far as it can go. It is safe to repeat, and for a request and the sweep to do at once."""

from billing.cards import queries
from billing.cards.models import Attempt, State
from billing.cards.operations import charges, checkouts, intents
from billing.cards.stripe_client import NoAnswer
from gpuaas.common.errors import Conflict, Unfunded


def advance(attempt: Attempt) -> None:
    if attempt.payment:
        intents.reread(attempt.payment.reference)  # for its fee
    elif attempt.is_unfinished and attempt.card:
        charges.advance(attempt, attempt.card)
    elif attempt.is_unfinished:
        checkouts.advance(attempt)


def finish(attempt_id: str) -> Attempt:
    """A charge that Stripe has not answered is pending and no error, lest the caller pay again."""
    attempt = queries.attempts().get(pk=attempt_id)
    try:
        if attempt.is_unfinished:
            advance(attempt)
    except NoAnswer:
        if attempt.card is None:
            raise
    attempt = queries.attempts().get(pk=attempt_id)
    if attempt.state == State.FAILED:
        raise Unfunded(attempt.failure, code=attempt.failure_code)
    if attempt.state == State.EXPIRED:
        raise Conflict("That Checkout page has expired. Try again for a new one.", code="checkout_expired")
    return attempt
