"""Mail waits in the database until a mail server has taken it."""

import logging
from datetime import timedelta

from django.core.mail import send_mail
from django.db import transaction

from gpuaas.common import clock, hints
from gpuaas.common.models import OutgoingMail

logger = logging.getLogger(__name__)
_MOST_ATTEMPTS = 12  # with the wait doubling from a minute, nearly three days


def queue(recipient: str, subject: str, body: str) -> None:
    OutgoingMail.objects.create(recipient=recipient, subject=" ".join(subject.split()), body=body)
    hints.wake("gpuaas.common.tasks.send_mail")


def send_due() -> None:
    while mail := _lease_next():
        try:
            send_mail(mail.subject, mail.body, None, [mail.recipient])
        except (OSError, ValueError) as error:
            logger.warning("Mail to %s failed, try %d of %d: %s", mail.recipient, mail.attempts, _MOST_ATTEMPTS, error)
            if mail.attempts < _MOST_ATTEMPTS:
                continue
        mail.delete()


@transaction.atomic
def _lease_next() -> OutgoingMail | None:
    mail = OutgoingMail.objects.select_for_update(skip_locked=True).filter(due_at__lte=clock.now()).first()
    if mail:
        mail.due_at = clock.now() + timedelta(minutes=2**mail.attempts)
        mail.attempts += 1
        mail.save(update_fields=["due_at", "attempts"])
    return mail
