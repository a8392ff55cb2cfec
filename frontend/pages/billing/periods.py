"""The period that a report's page is asked for. A named one stays relative, so a bookmark shows the latest."""

from datetime import date
from typing import Any, Literal

from django.http import HttpRequest

from billing import months
from frontend.pages.listing import chosen
from gpuaas.common import clock
from gpuaas.common.errors import Invalid
from gpuaas.protocol.costs import Period
from gpuaas.protocol.fields import Input

_LABELS = {
    "7d": "Last 7 days",
    "30d": "Last 30 days",
    "90d": "Last 90 days",
    "month": "This month",
    "last-month": "Last month",
    "12m": "Last 12 months",
    "custom": "Between dates",
}


class _Choice(Input):
    period: Literal["7d", "30d", "90d", "month", "last-month", "12m", "custom"] = "30d"


def period_context(request: HttpRequest) -> dict[str, Any]:
    """Dates that cannot be read are a `fault` to show, since a date field sends each one that is half typed."""
    name = chosen(_Choice, request).period
    first, last = _days(name, clock.now().date())
    context = {"period": name, "periods": _LABELS, "starts_on": first, "ends_on": last, "fault": ""}
    if name != "custom":
        return context
    try:
        return context | chosen(Period, request).changes()
    except Invalid:
        return context | {"fault": "Choose a first and a last day."}


def _days(name: str, today: date) -> tuple[date, date]:
    if name == "month":
        return today.replace(day=1), today
    if name == "last-month":
        return months.days(months.before(months.of(today)))
    if name == "12m":
        return months.days(months.after(f"{today.year - 1}-{today.month:02}"))[0], today
    return today - ({"7d": 7, "90d": 90}.get(name, 30) - 1) * months.DAY, today
