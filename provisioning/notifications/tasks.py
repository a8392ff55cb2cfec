import threading
import time

from celery import shared_task

from provisioning.notifications import delivering, telling
from tenants.access import all_tenants

# Tenants choose how slow their endpoints are, so they get one of the courier's threads and no more.
_delivering = threading.Lock()
_TURN_S = 5


@shared_task
def deliver() -> None:
    if not _delivering.acquire(blocking=False):
        return
    try:
        until = time.monotonic() + _TURN_S
        with all_tenants():
            while delivering.deliver_round() and time.monotonic() < until:
                pass
    finally:
        _delivering.release()


@shared_task
def sweep() -> None:
    with all_tenants():
        telling.tell_of_ended_arrays()
        delivering.forget_old()
