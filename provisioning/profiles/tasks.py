from celery import shared_task

from provisioning.profiles import crowding, learning
from tenants.access import all_tenants


@shared_task
def mark_crowded_runs() -> None:
    with all_tenants():
        crowding.mark_crowded_runs()


@shared_task
def forget_old_trials() -> None:
    with all_tenants():
        learning.forget_old_trials()
