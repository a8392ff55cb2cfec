"""Tells the operators, on the page and by email. What goes on happening is emailed once."""

from datetime import timedelta

from django.conf import settings
from django.db import transaction

from gpuaas.common import clock, hints, live, mail
from gpuaas.common.errors import find
from provisioning.clouds import queries
from provisioning.clouds.models import Alert
from tenants.queries import operators

_RESTATED_AFTER = timedelta(minutes=1)
_LULL = timedelta(hours=1)  # or what is still going on would be back, with an email, as soon as it was dismissed


@transaction.atomic
def alert(kind: str, subject: str, text: str) -> None:
    key = f"{kind}:{subject}"
    Alert.objects.filter(key=key, dismissed_at__lte=clock.now() - _LULL).delete()
    row, is_new = Alert.objects.get_or_create({"kind": kind, "text": text}, key=key)
    if is_new and settings.MAIL_ENABLED:
        for operator in operators():
            mail.queue(operator.email, "Renting needs attention", f"{text}\n\n{settings.PUBLIC_URL}/operator/clouds\n")
    if is_new or clock.now() - row.last_at >= _RESTATED_AFTER:
        Alert.objects.filter(pk=row.pk).update(text=text, last_at=clock.now())
        announce()


def dismiss(alert_id: str) -> None:
    Alert.objects.filter(pk=find(queries.alerts(), pk=alert_id).pk).update(dismissed_at=clock.now())
    announce()


def end_lulls() -> None:
    """The operator has changed something, and should hear at once if it did not help."""
    Alert.objects.exclude(dismissed_at=None).delete()


def announce() -> None:
    hints.push(live.news(live.OPERATORS, "fleet"))
