"""The scheduler's settings. The live cycle and the simulator use the same defaults."""

from dataclasses import dataclass
from typing import Literal

HOUR_S = 3600
DAY_S = 24 * HOUR_S


@dataclass(frozen=True)
class Policy:
    # "fifo" is the baseline: each tenant's work starts strictly in order of arrival. Quotas hold all the same.
    order: Literal["predictive", "fifo"] = "predictive"
    # "spread" puts work on the least loaded GPUs and nodes, at the cost of room for large requests.
    placement: Literal["pack", "spread"] = "pack"
    # No run is evicted sooner. Longer wastes fewer starts; shorter gives guarantees back faster.
    min_run_s: float = 30
    # How long borrowing counts against a tenant, and use against a user.
    half_life_s: float = DAY_S

    # A resumable job's rank is divided by its GPUs to this power. 1 favours small jobs most; 0 ignores size.
    size_exponent: float = 0.5
    # Any other job's is multiplied by its nodes to this power: a gang cannot evict, and has to wait for them to empty.
    gang_exponent: float = 1
    # Rank is multiplied by (1 + waited / ageing_s) to this power: a shorter tail for a longer mean wait.
    ageing_s: float = 3 * DAY_S
    ageing_exponent: float = 6
    # Rank is divided by the user's use to this power.
    user_exponent: float = 0.3
    # After this wait, a user who has less than an equal part of their tenant's GPUs goes first, whatever is predicted.
    user_patience_s: float = 6 * HOUR_S
    # Such turns pause while any of the tenant's work has waited this long, or they could hold that up for weeks.
    late_s: float = 5 * DAY_S
    # A request evicts its tenant's own run only if it ranks this many times higher, or the square of that if it was
    # itself evicted from shared nodes. Lower means more restarts.
    hysteresis: float = 4
    # A job that was evicted waits this long before it takes surplus from another tenant. Shorter means more restarts.
    turn_after_s: float = 4 * HOUR_S
    # After this wait, a reservation keeps resumable work out too. Shorter leaves more GPUs idle.
    reserve_after_s: float = DAY_S
    # A job backfills a reservation if it is this likely to be gone in time.
    backfill_confidence: float = 0.8
    # After this wait in all, a request goes before everything of its tenant, and nothing backfills its reservation.
    overdue_s: float = 14 * DAY_S
