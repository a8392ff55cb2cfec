"""The volume type that every install has."""

from django.apps.registry import Apps
from django.conf import settings
from django.db import transaction

from billing.models import Price
from gpuaas.common import clock
from provisioning.storage.models import LOCAL, VolumeType

_PRICE_MICROS_PER_GIB_HOUR = 137  # 0.10 for a month of 730 hours
# In another currency that figure may be far from any sensible price, so the operator has to set one.
_NEAR_A_DOLLAR = {"USD", "EUR", "GBP", "CHF", "CAD", "AUD", "NZD", "SGD"}


@transaction.atomic
def add_local_type(apps: Apps | None = None, **_: object) -> None:
    """After each migration, and each flush. `apps` are those that have tables by now."""
    if apps and not (apps.all_models.get("storage") and apps.all_models.get("billing")):
        return
    local, is_new = VolumeType.objects.get_or_create({"name": "Node disk"}, pk=LOCAL)
    if is_new and settings.CURRENCY in _NEAR_A_DOLLAR:
        always = clock.from_ms(0)
        Price.objects.create(sku=local.sku, price_micros_per_hour=_PRICE_MICROS_PER_GIB_HOUR, effective_at=always)
