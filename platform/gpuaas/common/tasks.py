from celery import shared_task

from gpuaas.common import idempotency, mail


@shared_task
def send_mail() -> None:
    mail.send_due()


@shared_task
def forget_replies() -> None:
    idempotency.forget_expired()
