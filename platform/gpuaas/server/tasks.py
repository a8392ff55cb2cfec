from celery import shared_task
from django.core.management import call_command

from gpuaas.server.demo import background, sharing
from tenants.access import all_tenants


@shared_task
def forget_sessions() -> None:
    call_command("clearsessions")


@shared_task
def keep_demo_busy() -> None:
    with all_tenants():
        sharing.open_sharing()
        background.keep_busy()
