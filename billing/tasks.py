from celery import shared_task

from billing.operations import funds, usage
from tenants.access import all_tenants


@shared_task
def meter() -> None:
    with all_tenants():
        usage.post_finished_hours()
        funds.report_empty_funds()
