"""The order of one tenant's own work. A higher rank goes first, and a lower one is evicted first.

A rank is a logarithm, so that its factors add. Tiers are so far apart that no factor crosses one.
"""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

from gpuaas.scheduler.distribution import EDGES_S, position
from gpuaas.scheduler.model import ANY, EACH_USER, WHOLE, Request, Run, user_key
from gpuaas.scheduler.policy import Policy
from gpuaas.scheduler.snapshot import Snapshot

_OWED_USER, _DEADLINE, _PRIORITY, OVERDUE = 100, 200, 1000, 10_000
# Ages and deadlines are read this coarsely, so that an order holds from one plan to the next.
STEP_S = 300
# A deadline is at risk when less than this many times the likely run time is left.
_DEADLINE_MARGIN, _DEADLINE_CONFIDENCE = 1.5, 0.9
_EDGES_S = EDGES_S.tolist()


class Ranked(NamedTuple):
    """Sorts best first."""

    minus_rank: float
    queued_at: float
    id: str
    request: Request
    place: int  # in its batch


class Standing:
    def __init__(self, snapshot: Snapshot, tenant: str, now: float, policy: Policy) -> None:
        self.policy, self.predictor, self.tenant = policy, snapshot.predictor, snapshot.tenants[tenant]
        self.held, self.edition = snapshot.books.holdings[tenant].held, snapshot.predictor.edition
        self.now, self.since, self.until = now, now, now - now % STEP_S + STEP_S
        self.step_at = now - now % STEP_S

    @classmethod
    def of(cls, snapshot: Snapshot, tenant: str, now: float, policy: Policy) -> "Standing":
        memo = snapshot.tenants[tenant].memo
        kept: Standing | None = memo.get("standing")
        if not (
            kept
            and kept.since <= now < kept.until
            and kept.policy is policy
            and kept.edition == snapshot.predictor.edition
        ):
            kept = memo["standing"] = cls(snapshot, tenant, now, policy)
        kept.now = now
        return kept

    @cached_property
    def queue(self) -> list[Ranked]:
        """The oldest request of each batch."""
        return sorted(self.ranked(batch[0], 0, self.held) for batch in self.tenant.batches.values())

    @cached_property
    def runs(self) -> list[tuple[float, str, Run]]:
        """Those that can be evicted, lowest rank first."""
        now, ranked = self.now, []
        for run in self.tenant.evictable.values():
            request, ran_s = run.request, run.ran_s(now)
            waited_s = request.waited_s + run.started_at - request.queued_at
            reached = int(position(ran_s))
            self.until = min(self.until, now + _EDGES_S[reached + 1] - ran_s)
            user_milli = self.held[user_key(request.user)]
            ranked.append((self._rank(request, reached, waited_s, user_milli), request.id, run))
        self.since = now
        return sorted(ranked)

    def ranked(self, request: Request, place: int, held: Mapping[str, int]) -> Ranked:
        """It is ranked as if it were running, or starting it would change its rank and two jobs could swap for ever."""
        waited_s = request.waited_s + max(0, self.step_at - request.queued_at)
        user_milli = held.get(user_key(request.user), 0) + request.gpus * WHOLE
        rank = self._rank(request, int(position(request.ran_s)), waited_s, user_milli)
        return Ranked(-rank, request.queued_at, request.id, request, place)

    @cached_property
    def _equal_part_milli(self) -> float:
        users = {key for key in self.held if key.startswith(EACH_USER)}
        users.update(user_key(batch[0].user) for batch in self.tenant.batches.values())
        return self.held.get(ANY, 0) / len(users)

    def _rank(self, request: Request, reached: int, waited_s: float, user_milli: int) -> float:
        policy = self.policy
        if policy.order == "fifo":
            return 0
        if waited_s >= policy.overdue_s:
            return OVERDUE
        rank = _PRIORITY * request.priority
        if request.deadline is not None and (slack_s := self._slack_s(request, request.deadline, reached)) is not None:
            return rank + 2 * _DEADLINE - math.log(STEP_S + slack_s)
        if waited_s >= policy.user_patience_s and user_milli <= self._equal_part_milli:
            rank += _OWED_USER
        predicted = self.predictor.predict(request)
        rate = predicted.log_gittins[reached] if request.resumable else predicted.log_rate
        if request.run_limit_s < math.inf:
            rate = max(rate, -math.log(max(STEP_S, request.run_limit_s - _EDGES_S[reached])))
        use_milli = user_milli + self.tenant.recent_milli.get(user_key(request.user), 0)
        return (
            rank
            + rate
            - policy.size_exponent * math.log(request.gpus)
            + policy.ageing_exponent * math.log1p(waited_s / policy.ageing_s)
            - policy.user_exponent * math.log(use_milli / WHOLE)
        )

    def _slack_s(self, request: Request, deadline: float, reached: int) -> float | None:
        """The time to a deadline that is at risk. One that has passed is no reason to hurry."""
        left_s = deadline - self.step_at
        needed_s = self.predictor.remaining_s(request, _DEADLINE_CONFIDENCE, _EDGES_S[reached])
        return left_s if 0 < left_s <= _DEADLINE_MARGIN * needed_s + STEP_S else None


def queue_order(snapshot: Snapshot, tenant: str, now: float, policy: Policy) -> list[Request]:
    """All that the tenant has waiting, first to last as things stand."""
    standing = Standing.of(snapshot, tenant, now, policy)
    waiting = (request for batch in snapshot.tenants[tenant].batches.values() for request in batch)
    return [each.request for each in sorted(standing.ranked(request, 0, standing.held) for request in waiting)]
