"""How lengths of time and estimates are written for people. durations.js writes them the same way."""

from django import template
from django.utils.html import format_html
from django.utils.safestring import SafeString

from frontend.templatetags.figures import UNITS_S
from gpuaas.common import clock
from gpuaas.protocol.workloads import TimeRange

register = template.Library()

_IMMINENT_S = 5
_ROUGH_FROM_S = {"d": 2 * 86_400, "h": 5400, "min": 55}


@register.filter
def period(seconds: float | None) -> str:
    """Exactly, so that it can be typed into a field."""
    if seconds is None:
        return ""
    parts = []
    for unit, size_s in UNITS_S:
        count, seconds = divmod(seconds, size_s)
        if count:
            parts.append(f"{count:.0f} {unit}")
    return " ".join(parts) or "0 s"


def _roughly(seconds: float) -> tuple[int, str]:
    """In one unit, since an estimate has no more digits than that."""
    for unit, size_s in UNITS_S[:-1]:
        if seconds >= _ROUGH_FROM_S[unit]:
            return int(seconds / size_s + 0.5), unit
    return 5 * max(1, int(seconds / 5 + 0.5)), "s"


def from_now(low_s: float, high_s: float) -> str:
    (low, low_unit), (high, unit) = _roughly(low_s), _roughly(high_s)
    if high_s < _IMMINENT_S:
        return "any moment now"
    if low_s < _IMMINENT_S:
        return f"within {high} {unit}"
    if low_unit != unit:
        return f"in {low} {low_unit} to {high} {unit}"
    return f"in about {high} {unit}" if low == high else f"in {low} to {high} {unit}"


@register.filter
def ahead(expected: TimeRange) -> SafeString:
    """times.js keeps it true as time passes."""
    low, high, now = expected.earliest, expected.latest, clock.now()
    text = from_now((low - now).total_seconds(), (high - now).total_seconds())
    return format_html(
        '<span class="figure" data-earliest="{}" data-latest="{}">{}</span>', low.isoformat(), high.isoformat(), text
    )
