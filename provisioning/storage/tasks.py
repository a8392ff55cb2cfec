from celery import shared_task

from provisioning.storage.operations import erasing, metering, sweeps
from tenants.access import all_tenants


@shared_task
def sweep() -> None:
    with all_tenants():
        metering.renew_old_prices()
        erasing.replace_erasers()
        sweeps.stop_hopeless_waits()
