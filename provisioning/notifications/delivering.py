"""Sends the deliveries that are due, in rounds in which every webhook has its turn."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

from django.db import transaction
from django.db.models import F, Window
from django.db.models.functions import RowNumber

from gpuaas.common import clock
from provisioning.notifications import sending
from provisioning.notifications.models import Delivery, DeliveryState
from provisioning.notifications.operations import PING
from provisioning.notifications.queries import webhooks

MOST_ATTEMPTS = 12  # with the wait doubling from 30 seconds, 17 hours
KEPT = timedelta(days=7)
_FIRST_WAIT = timedelta(seconds=30)  # longer than an attempt, since it is also the lease
_ROUND = 64
_ROUND_PER_WEBHOOK = 8


def deliver_round() -> bool:
    """False if nothing was due."""
    leased = _lease()
    if not leased:
        return False
    for delivery, outcome in zip(leased, asyncio.run(_attempt_all(leased)), strict=True):
        given_up = delivery.attempts >= MOST_ATTEMPTS or delivery.topic == PING
        unsent = DeliveryState.FAILED if given_up else DeliveryState.PENDING
        state = DeliveryState.DELIVERED if outcome.delivered else unsent
        Delivery.objects.filter(pk=delivery.pk).update(state=state, outcome=outcome.text)
    return True


def forget_old() -> None:
    Delivery.objects.filter(created_at__lt=clock.now() - KEPT).delete()


@transaction.atomic
def _lease() -> list[Delivery]:
    due = Delivery.objects.filter(state=DeliveryState.PENDING, due_at__lte=clock.now(), webhook__in=webhooks())
    turns = due.annotate(turn=Window(RowNumber(), partition_by=F("webhook"), order_by="pk"))
    chosen = list(
        turns.filter(turn__lte=_ROUND_PER_WEBHOOK).order_by("turn", "pk").values_list("pk", flat=True)[:_ROUND]
    )
    locked = due.filter(pk__in=chosen).select_for_update(of=("self",), skip_locked=True)
    leased = list(locked.select_related("webhook").order_by("pk"))
    for delivery in leased:
        delivery.due_at = clock.now() + _FIRST_WAIT * 2**delivery.attempts
        delivery.attempts += 1
    Delivery.objects.bulk_update(leased, ["due_at", "attempts"])
    return leased


async def _attempt_all(deliveries: list[Delivery]) -> list[sending.Outcome]:
    lookups = ThreadPoolExecutor(len(deliveries))
    try:
        return await asyncio.gather(*(sending.attempt(each, lookups) for each in deliveries))
    finally:
        lookups.shutdown(wait=False)  # a look-up cannot be cancelled, and a tenant's name server may never answer
