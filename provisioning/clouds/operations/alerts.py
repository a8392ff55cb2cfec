"""Tells the operators, on the page and by email. What goes on happening is emailed once."""

from datetime import timedelta

from django.conf import settings
from django.db import transaction

from gpuaas.common import clock, hints, live, mail
from gpuaas.common.errors import find
from provisioning.clouds.models import Alert
from tenants.queries import operators

_RESTATED_AFTER = timedelta(minutes=1)


@transaction.atomic
def alert(kind: str, subject: str, text: str) -> None:
    row, is_new = Alert.objects.get_or_create({"kind": kind, "text": text}, key=f"{kind}:{subject}")
    if is_new and settings.MAIL_ENABLED:
        for operator in operators():
            mail.queue(operator.email, "Renting needs attention", f"{text}\n\n{settings.PUBLIC_URL}/operator/clouds\n")
    if is_new or clock.now() - row.last_at >= _RESTATED_AFTER:
        Alert.objects.filter(pk=row.pk).update(text=text, last_at=clock.now())
        announce()


def dismiss(alert_id: str) -> None:
    find(Alert.objects.all(), pk=alert_id).delete()
    announce()


def announce() -> None:
    hints.push(live.news(live.OPERATORS, "fleet"))
