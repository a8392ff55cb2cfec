"""Stripe's events. Each only names something to read again, so their order and their number do not matter."""

from datetime import timedelta

from billing.cards import stripe_calls
from billing.cards import stripe_objects as remote
from billing.cards.models import Attempt, Event, Sweep
from billing.cards.operations import checkouts, disputes, intents, refunds, saved_cards
from billing.cards.stripe_client import Rejected
from billing.queries.ledger import payments
from gpuaas.common import clock

EVENT_TYPES = (
    "checkout.session.completed",
    "checkout.session.expired",
    "payment_intent.succeeded",
    "payment_intent.payment_failed",
    "payment_method.automatically_updated",
    "payment_method.detached",
    "refund.created",
    "refund.updated",
    "refund.failed",
    "charge.dispute.created",
    "charge.dispute.updated",
    "charge.dispute.closed",
    "charge.dispute.funds_withdrawn",
    "charge.dispute.funds_reinstated",
)
_LIST_EVERY = timedelta(minutes=1)  # how late a missed webhook is found, against calls to Stripe
_KEPT = timedelta(days=35)  # Stripe lists an event for 30


def store(*events: remote.Event) -> None:
    rows = (
        Event(id=each.id, type=each.type, subject=subject, check_at=clock.now())
        for each in events
        if each.type in EVENT_TYPES and (subject := _subject(each.data.object))
    )
    Event.objects.bulk_create(rows, ignore_conflicts=True)


def handle(event: Event) -> None:
    try:
        if event.type.startswith("checkout."):
            checkouts.reread(event.subject)
        elif event.type.startswith("payment_method."):
            saved_cards.reread(event.subject)
        else:
            _reread_payment(event)
    except Rejected as rejection:
        if not rejection.is_missing:  # a live endpoint can be sent test events
            raise
    Event.objects.filter(pk=event.pk).update(check_at=None)


def fetch_missed(sweep: Sweep) -> None:
    now = clock.now()
    if now < sweep.list_events_at:
        return
    Sweep.objects.update(list_events_at=now + _LIST_EVERY)
    if first := Attempt.objects.order_by("pk").first():
        store(*reversed(stripe_calls.list_events(EVENT_TYPES, sweep.events_listed_until or first.created_at)))
        Sweep.objects.update(events_listed_until=now)
        Event.objects.filter(check_at=None, created_at__lt=now - _KEPT).delete()


def _subject(about: remote.Mentioned) -> str | None:
    """None where the event shows that it is not ours. A refund or a dispute does not: its payment will."""
    if about.object in ("refund", "dispute"):
        return about.payment_intent
    if about.object == "payment_method" or Attempt.objects.filter(pk=about.tag(remote.ATTEMPT_TAG)).exists():
        return about.id
    return None


def _reread_payment(event: Event) -> None:
    """The payment comes first, since news of its refund may overtake news of it."""
    intents.reread(event.subject)
    payment = payments().filter(method="card", reference=event.subject).first()
    if payment and event.type.startswith("refund."):
        refunds.reread(payment)
    elif payment and event.type.startswith("charge.dispute."):
        disputes.reread(payment)
