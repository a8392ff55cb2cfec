"""Months are UTC, and are written "2026-11", which sorts as it should."""

from datetime import UTC, date, datetime, time, timedelta

DAY = timedelta(days=1)


def of(day: date) -> str:
    return f"{day.year}-{day.month:02}"


def days(month: str) -> tuple[date, date]:
    """Its first and its last."""
    first = date.fromisoformat(f"{month}-01")
    return first, (first + 31 * DAY).replace(day=1) - DAY


def after(month: str) -> str:
    return of(days(month)[1] + DAY)


def before(month: str) -> str:
    return of(days(month)[0] - DAY)


def midnight(day: date) -> datetime:
    """The one that begins it."""
    return datetime.combine(day, time(), UTC)


def end(month: str) -> datetime:
    return midnight(days(month)[1] + DAY)


def in_words(month: str) -> str:
    return f"{days(month)[0]:%B %Y}"
