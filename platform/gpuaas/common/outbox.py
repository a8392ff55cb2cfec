"""How a lower layer tells a higher one that something happened, without calling up."""

from collections.abc import Callable

from django.db import transaction

from gpuaas.common.models import Fact


def record(kind: str, subject_id: str) -> None:
    Fact.objects.bulk_create([Fact(kind=kind, subject_id=subject_id)], ignore_conflicts=True)


def deliver(kind: str, act: Callable[[str], None]) -> None:
    """Acts on each pending fact of a kind. A fact goes only when the transaction that acted on it commits."""
    while True:
        with transaction.atomic():
            fact = Fact.objects.select_for_update(skip_locked=True).filter(kind=kind).first()
            if fact is None:
                return
            act(fact.subject_id)
            fact.delete()
