"""The control plane's time, in whole milliseconds. Tests replace `source`."""

import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

MILLISECOND = timedelta(milliseconds=1)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

source: Callable[[], int] = time.time_ns


def now() -> datetime:
    return from_ms(source() // 1_000_000)


def from_ms(epoch_ms: int) -> datetime:
    return _EPOCH + epoch_ms * MILLISECOND


def to_ms(moment: datetime) -> int:
    return (moment - _EPOCH) // MILLISECOND
