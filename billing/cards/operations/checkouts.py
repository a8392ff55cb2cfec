"""Attempts that the payer completes on Stripe's page."""

from django.db import transaction

from billing.cards import queries, stripe_calls
from billing.cards import stripe_objects as remote
from billing.cards.models import Attempt, Payer, State
from billing.cards.operations import intents, saved_cards
from billing.cards.operations.attempts import lock_attempt, move_to
from billing.cards.stripe_client import Rejected
from gpuaas.common import clock


def advance(attempt: Attempt) -> None:
    try:
        if attempt.session:
            reread(attempt.session)
        elif clock.now() - attempt.created_at < stripe_calls.RESEND_WITHIN:
            _apply(attempt, _create_session(attempt))
        else:
            _expire(attempt)  # if Stripe did make a page, nobody has been given its address
    except Rejected as rejection:
        intents.fail(attempt, "not_charged", f"Stripe refused it: {rejection}")


def reread(session_id: str) -> None:
    session = stripe_calls.read_session(session_id)
    if attempt := queries.attempts().filter(pk=session.tag(remote.ATTEMPT_TAG)).first():
        _apply(attempt, session)


def _create_session(attempt: Attempt) -> remote.Session:
    customer = _stripe_customer(attempt)
    try:
        return stripe_calls.create_session(attempt, customer)
    except Rejected as rejection:
        if not (rejection.is_missing and rejection.parameter == "customer"):
            raise
    # It was deleted in Stripe's dashboard, or the key is now that of another account.
    Payer.objects.filter(tenant=attempt.tenant_id, stripe_customer=customer).delete()
    return stripe_calls.create_session(attempt, _stripe_customer(attempt))


def _stripe_customer(attempt: Attempt) -> str:
    payer = Payer.objects.filter(tenant=attempt.tenant_id).first()
    if payer is None:
        made = {"stripe_customer": stripe_calls.create_customer(attempt)}
        payer, _ = Payer.objects.get_or_create(made, tenant_id=attempt.tenant_id)
    return payer.stripe_customer


def _apply(attempt: Attempt, session: remote.Session) -> None:
    if session.status == "expired":
        _expire(attempt)
    elif session.status == "open":
        _open(attempt, session)
    elif session.payment_intent:
        intents.reread(session.payment_intent, is_last_try=True)
    elif (setup := session.setup_intent) and setup.status == "succeeded" and setup.payment_method:
        with transaction.atomic():
            move_to(lock_attempt(attempt), State.SUCCEEDED, check_at=None)
            saved_cards.save(attempt.tenant_id, setup.payment_method)


@transaction.atomic
def _open(attempt: Attempt, session: remote.Session) -> None:
    attempt = lock_attempt(attempt)
    if attempt.is_unfinished and session.url and session.url != attempt.session_url:
        move_to(attempt, State.OPEN, session=session.id, session_url=session.url)


@transaction.atomic
def _expire(attempt: Attempt) -> None:
    if (attempt := lock_attempt(attempt)).is_unfinished:
        move_to(attempt, State.EXPIRED)
