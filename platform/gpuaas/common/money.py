"""Amounts are whole micros, millionths of the install's currency. This writes them for people."""

from decimal import Decimal

from babel.numbers import format_currency, get_currency_precision
from django.conf import settings


def as_decimal(micros: int) -> Decimal:
    return Decimal(micros).scaleb(-6)


def format_money(micros: int, *, digits: int | None = None) -> str:
    """With the currency's usual number of decimals, unless `digits` says otherwise."""
    digits = get_currency_precision(settings.CURRENCY) if digits is None else digits
    pattern = f"¤#,##0.{'0' * digits}".rstrip(".")
    return format_currency(as_decimal(micros), settings.CURRENCY, pattern, locale="en", currency_digits=False)
