from contextlib import suppress

from celery import shared_task
from django.core.management import call_command
from redis.exceptions import LockError

from gpuaas.common import hints
from gpuaas.server.demo import background, sharing
from tenants.access import all_tenants


@shared_task
def forget_sessions() -> None:
    call_command("clearsessions")


@shared_task
def keep_demo_busy() -> None:
    """One at a time: two at once would each launch what is missing."""
    lock = hints.redis().lock("keep_demo_busy", timeout=60, blocking=False)
    with suppress(LockError), lock, all_tenants():
        sharing.open_sharing()
        background.keep_busy()
