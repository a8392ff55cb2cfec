"""Durations as people type them: 90s, 30m, 2h, 1h30m, 7d."""

import re
from datetime import UTC, datetime, timedelta
from decimal import Decimal

_UNITS = {"d": 86_400, "h": 3600, "m": 60, "s": 1}
_PART = r"([0-9]{1,9}(?:\.[0-9]{1,9})?) ?([dhms]) ?"


def read_duration(text: str) -> int:
    """In seconds. A bare number is refused, since Slurm's would be minutes."""
    if text == "0":
        return 0
    if not re.fullmatch(f"(?:{_PART})+", text):
        raise ValueError(f"{text!r} is not a duration. Give a number and its unit: 90s, 30m, 2h, 1h30m or 7d.")
    return round(sum(Decimal(number) * _UNITS[unit] for number, unit in re.findall(_PART, text)))


def read_moment(text: str) -> str:
    """A duration from now, or an ISO time, which is local unless it has a zone. Gives RFC 3339."""
    try:
        if re.fullmatch(f"(?:{_PART})+", text):
            return (datetime.now(UTC) + timedelta(seconds=read_duration(text))).isoformat()
        if len(text) > len("2031-03-01"):  # a day alone could mean its start or its end
            return datetime.fromisoformat(text).astimezone(UTC).isoformat()
    except (ValueError, OverflowError):
        pass
    raise ValueError(f"{text!r} is not a time. Give one such as 2031-03-01T18:00, or a duration from now, such as 8h.")


def write_duration(seconds: float) -> str:
    """In its two largest units."""
    left = max(round(seconds), 0)
    parts: list[str] = []
    for unit, size in _UNITS.items():
        count, left = divmod(left, size)
        if count or parts:
            parts.append(f"{count}{unit}" if count else "")
    return "".join(parts[:2]) or "0s"


def until(moment: datetime) -> str:
    return write_duration((moment - datetime.now(UTC)).total_seconds())


def since(moment: datetime) -> str:
    return write_duration((datetime.now(UTC) - moment).total_seconds())
