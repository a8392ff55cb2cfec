from celery import shared_task

from billing.cards.operations import sweeping
from tenants.access import all_tenants


@shared_task
def sweep() -> None:
    with all_tenants():
        sweeping.sweep()
