"""Money as a person types it."""

import re
from decimal import Decimal


def read_micros(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,9}(\.[0-9]{1,6})?|\.[0-9]{1,6}", text):
        raise ValueError(f"{text!r} is not an amount. Write a plain number with no currency sign, such as 2.50.")
    return int(Decimal(text).scaleb(6))
