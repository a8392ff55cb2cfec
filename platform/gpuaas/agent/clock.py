"""Time as the node reports it: by a clock that nobody can set and that runs on through a suspend."""

import time
from functools import cache
from pathlib import Path
from typing import NamedTuple


class Moment(NamedTuple):
    boot_id: str
    uptime_ms: int
    wall_ms: int  # read only across a reboot, where nothing else can tell how long the machine was off

    def plus(self, duration_ms: int) -> "Moment":
        return Moment(self.boot_id, self.uptime_ms + duration_ms, self.wall_ms + duration_ms)


@cache
def boot_id() -> str:
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip()


def uptime_ms() -> int:
    return time.clock_gettime_ns(time.CLOCK_BOOTTIME) // 1_000_000


def now() -> Moment:
    return Moment(boot_id(), uptime_ms(), time.time_ns() // 1_000_000)


def age_ms(moment: Moment, *, last_of_its_boot: Moment, present: Moment) -> int:
    """Across a reboot the wall clock measures only the gap, so moments of one boot keep their true distance."""
    if moment.boot_id == present.boot_id:
        return max(0, present.uptime_ms - moment.uptime_ms)
    gap_ms = max(present.uptime_ms, present.wall_ms - last_of_its_boot.wall_ms)
    return gap_ms + last_of_its_boot.uptime_ms - moment.uptime_ms
