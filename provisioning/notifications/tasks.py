import threading

from celery import shared_task

from provisioning.notifications import delivering, telling
from tenants.access import all_tenants

# Tenants choose how slow their endpoints are, so they get one of the courier's threads and no more.
_delivering = threading.Lock()


@shared_task
def deliver() -> None:
    if not _delivering.acquire(blocking=False):
        return
    try:
        with all_tenants():
            delivering.deliver_due()
    finally:
        _delivering.release()


@shared_task
def sweep() -> None:
    with all_tenants():
        telling.tell_of_ended_arrays()
        delivering.forget_old()
