from celery import shared_task

from provisioning.access import operations
from tenants.access import all_tenants


@shared_task
def forget_old_tickets() -> None:
    with all_tenants():
        operations.forget_old_tickets()
