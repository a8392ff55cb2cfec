from contextlib import suppress

from celery import shared_task

from gpuaas.common.store_refusals import StoreFailed
from provisioning.uploads import operations
from tenants.access import all_tenants


@shared_task
def delete_unwanted() -> None:
    with all_tenants(), suppress(StoreFailed):  # it is in the log, and the next sweep tries again
        operations.delete_unwanted()
