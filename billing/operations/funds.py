"""Watches the funds of whoever is spending: warns as they run low, and says when they have run out."""

from collections.abc import Iterator
from datetime import timedelta

from django.db.models import F, Sum

from billing.models import Meter, UsageRecord
from billing.operations.notices import News, tell
from billing.queries.balances import balances, is_funded, spending_tenants
from gpuaas.common import clock, outbox
from gpuaas.common.money import format_money
from gpuaas.protocol.billing import Balance, Mode

FUNDS_RAN_OUT = "funds_ran_out"
_WARNINGS = {"an hour": timedelta(hours=1), "a day": timedelta(days=1)}


def watch_funds() -> None:
    found = balances(spending_tenants())
    unfunded = [tenant_id for tenant_id, balance in found.items() if not is_funded(balance)]
    for tenant_id in unfunded:
        outbox.record(FUNDS_RAN_OUT, tenant_id)
    tell(_storage_reminders(unfunded))
    tell(news for tenant_id, balance in found.items() for news in _warning(tenant_id, balance))


def tell_of_stop(tenant_id: str) -> None:
    text = (
        "Funds ran out, so your workloads are being stopped. Their files are kept: add funds, then start them. "
        "Files on a rented node are kept only until the time that the workload's page gives."
    )
    tell([News(tenant_id, "no_funds", f"{clock.now():%Y-%m-%dT%H}", "funds ran out", text)])


def _storage_reminders(unfunded: list[str]) -> Iterator[News]:
    """Once a week. Nothing ends storage for lack of funds, so the debt grows until a person acts."""
    stored = UsageRecord.objects.filter(tenant__in=unfunded, meter=Meter.STORAGE, ended_at=None)
    hourly = stored.values_list("tenant").annotate(micros=Sum(F("price_micros_per_hour") * F("units")))
    for tenant_id, micros in hourly.filter(micros__gt=0):
        text = (
            f"Funds have run out. Your volumes are kept, and still cost {format_money(24 * micros)} a day. "
            "Add funds, or delete those that you no longer need."
        )
        yield News(tenant_id, "no_funds", f"volumes:{clock.now():%G-W%V}", "volumes are still being billed", text)


def _warning(tenant_id: str, balance: Balance) -> Iterator[News]:
    """The more urgent one that applies. Each is given once a day at most."""
    if balance.runs_out_at and balance.spendable_micros and balance.spendable_micros > 0:
        now = clock.now()
        if within := next((words for words, time in _WARNINGS.items() if balance.runs_out_at - now < time), None):
            what = "your credit limit" if balance.mode == Mode.POSTPAID else "your funds"
            text = (
                f"{format_money(balance.spendable_micros)} of {what} is left. At "
                f"{format_money(balance.burn_micros_per_hour)} an hour it lasts until "
                f"{balance.runs_out_at:%Y-%m-%d %H:%M} UTC, when your workloads will be stopped."
            )
            yield News(tenant_id, "low_funds", f"{now.date()}:{within}", f"funds run out within {within}", text)
