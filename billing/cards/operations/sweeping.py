"""All work with Stripe that no request waits for: the inbox, auto-recharge, and whatever was left unfinished."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from typing import TypeVar

from django.db.models import QuerySet

from billing.cards import limits, queries
from billing.cards.models import Card, Event, Followed, Sweep
from billing.cards.operations import inbox, progress, recharging, refunds, saved_cards
from billing.cards.operations.attempts import FIRST_CHECK
from billing.cards.stripe_client import NoAnswer
from gpuaas.common import clock

logger = logging.getLogger(__name__)

F = TypeVar("F", bound=Followed)

# One sweep at a time, so that a slow Stripe cannot take every worker from the scheduler. Money does not depend on it.
_LEASE = timedelta(minutes=2)
_ROUND = timedelta(seconds=20)
_LONGEST_WAIT = timedelta(hours=1)
_BATCH = 200


def sweep() -> None:
    if limits.why_no_cards():
        return
    now = clock.now()
    state, _ = Sweep.objects.get_or_create({"busy_until": now, "list_events_at": now}, pk=1)
    if not Sweep.objects.filter(busy_until__lte=now).update(busy_until=now + _LEASE):
        return
    try:
        recharging.begin_due_recharges()
        with suppress(NoAnswer):  # the rest would only wait as long
            with _apart("Listing Stripe's events"):
                inbox.fetch_missed(state)
            _follow(Event.objects.all(), inbox.handle)
            _follow(queries.attempts(), progress.advance)
            _follow(queries.refunds(), refunds.advance)
            _follow(Card.objects.all(), saved_cards.detach)
    finally:
        Sweep.objects.filter(busy_until=now + _LEASE).update(busy_until=now)


def _follow(rows: QuerySet[F], act: Callable[[F], None]) -> None:
    """Each is put off before it is tried, so one that keeps failing cannot hold up the others."""
    started_at = clock.now()
    for row in rows.filter(check_at__lte=started_at).order_by("check_at", "pk")[:_BATCH]:
        if (now := clock.now()) - started_at > _ROUND:
            return
        if rows.filter(pk=row.pk, check_at__isnull=False).update(check_at=_next_check(row, now)):
            with _apart(f"Following {row.pk}"):
                act(row)


def _next_check(row: Followed, now: datetime) -> datetime:
    return now + min(max(FIRST_CHECK, (now - row.created_at) / 2), _LONGEST_WAIT)


@contextmanager
def _apart(what: str) -> Iterator[None]:
    try:
        yield
    except NoAnswer:
        raise
    except Exception:
        logger.exception("%s failed, and will be tried again.", what)
