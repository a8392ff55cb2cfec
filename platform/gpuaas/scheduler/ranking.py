"""The order of one tenant's own work. A higher rank goes first, and a lower one is evicted first.

A rank is a logarithm, so that its factors add. Tiers are so far apart that no factor crosses one.
"""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from gpuaas.scheduler.distribution import EDGES_S, Distribution, position
from gpuaas.scheduler.model import ANY, EACH_USER, WHOLE, Request, Run, user_key
from gpuaas.scheduler.policy import DAY_S, Policy
from gpuaas.scheduler.snapshot import Snapshot

_OWED_USER, _DEADLINE, _PRIORITY, OVERDUE = 100, 400, 1000, 10_000
# Ages and deadlines are read this coarsely, so that an order holds from one plan to the next.
STEP_S = 300
# A deadline is at risk when less than this many times the likely run time is left.
_DEADLINE_MARGIN, _DEADLINE_CONFIDENCE = 1.5, 0.9
# An eviction's cost is in GPU-seconds: a restart, any progress that is lost, and a price on delaying a job, which is
# higher the sooner the job would have ended.
_RESTART_S, _DELAY_PRICE, _PRIORITY_FACTOR = 60, 3e7, 1000
_TIE_BREAK = 1e-4  # too little to outweigh one step of waiting
_EDGES_S: list[float] = EDGES_S.tolist()


class Ranked(NamedTuple):
    """A waiting request. Sorts best first."""

    minus_rank: float
    queued_at: float
    id: str
    request: Request
    place: int  # in its batch


@dataclass(slots=True)
class Merit:
    """The part of a rank that does not depend on what its user is running."""

    predicted: Distribution  # it holds for as long as that is the prediction
    rank: float
    is_final: bool = False
    is_patient: bool = False  # has waited long enough to go first, if its user has less than their part


@dataclass(slots=True, eq=False)
class Victim:
    """A run that could be evicted. Sorts cheapest first."""

    cost: float
    id: str
    run: Run
    columns: list[int]
    gpu_type: str
    gpus: int  # the cards that it frees on each of them
    shared_milli: int  # the most that its tenant loses by it
    safe_until: float
    merit: Merit
    since: float  # all this holds between these times, for as long as its merit does
    until: float
    mates: tuple["Victim", ...] = ()  # of a fraction that stands for all on its card

    @property
    def holding(self) -> str:
        """What `shared_milli` is for: the fractions on a closed card hold it together."""
        return self.run.seats[0].card if self.run.request.shape.part.closed_for else self.id

    def __lt__(self, other: "Victim") -> bool:
        return (self.cost, self.id) < (other.cost, other.id)


class Standing:
    """It is kept on the snapshot, and stands until the tenant changes or `until` comes.

    It does not refer back to the snapshot: with a cycle, each old one would wait for a full garbage collection.
    """

    def __init__(self, snapshot: Snapshot, name: str, now: float, policy: Policy) -> None:
        self.room, self.predictor, self.policy = snapshot.room, snapshot.predictor, policy
        self.held, self.edition = snapshot.books.holdings[name].held, snapshot.predictor.edition
        self.step_at = now - now % STEP_S
        self.now, self.until = now, self.step_at + STEP_S
        self.tenant = tenant = snapshot.tenants[name]
        if tenant.ranked_by is not policy:
            tenant.victims, tenant.merits, tenant.ranked_by = {}, {}, policy
        if tenant.merits_at != self.step_at:
            tenant.merits, tenant.merits_at = {}, self.step_at

    @classmethod
    def of(cls, snapshot: Snapshot, name: str, now: float, policy: Policy) -> "Standing":
        kept: Standing | None = snapshot.standings.get(name)
        is_current = kept and kept.now <= now < kept.until and kept.edition == snapshot.predictor.edition
        if not (kept and is_current and kept.policy is policy):
            kept = snapshot.standings[name] = cls(snapshot, name, now, policy)
        kept.now = now
        return kept

    @cached_property
    def queue(self) -> list[Ranked]:
        """The oldest request of each batch."""
        return sorted(self.ranked(batch[0], 0, self.held) for batch in self.tenant.batches.values())

    @cached_property
    def victims(self) -> list[Victim]:
        found = [self.victim(run) for run in self.tenant.evictable.values()]
        self.until = min([self.until, *(victim.until for victim in found)])
        return found

    @cached_property
    def runs(self) -> list[tuple[float, Victim]]:
        """The same, lowest rank first."""
        return sorted((self._rank(each.merit, each.run.request, self.held), each) for each in self.victims)

    def victim(self, run: Run) -> Victim:
        request, predicted = run.request, self.predictor.predict(run.request)
        kept: Victim | None = self.tenant.victims.get(request.id)
        if not (kept and kept.since <= self.now < kept.until and kept.merit.predicted is predicted):
            kept = self.tenant.victims[request.id] = self._appraise(run, predicted)
        return kept

    def ranked(self, request: Request, place: int, held: Mapping[str, int]) -> Ranked:
        """As if it were running: if starting changed its rank, two jobs could swap for ever."""
        predicted = self.predictor.predict(request)
        merit: Merit | None = self.tenant.merits.get(request.id)
        if not (merit and merit.predicted is predicted):
            reached, last_wait_s = int(position(request.ran_s)), max(0, self.step_at - request.queued_at)
            merit = self.tenant.merits[request.id] = self._merit(request, predicted, reached, last_wait_s)
        rank = self._rank(merit, request, held, request.own_milli)
        return Ranked(-rank, request.queued_at, request.id, request, place)

    def _appraise(self, run: Run, predicted: Distribution) -> Victim:
        request, now = run.request, self.now
        ran_s, columns = run.ran_s(now), self.room.columns(run)
        reached = int(position(ran_s))
        until = run.started_at - request.ran_s + _EDGES_S[reached + 1]
        lost_s = _RESTART_S + (0 if request.resumable else _EDGES_S[reached])
        cost = request.gpus * lost_s + _DELAY_PRICE * math.exp(predicted.log_gittins(reached))
        return Victim(
            cost * _PRIORITY_FACTOR**request.priority,
            request.id,
            run,
            columns,
            request.shape.gpu_type,
            0 if request.shape.is_part else self._open_cards(run),
            request.milli // request.shape.nodes * self.room.count_shared(columns),
            run.started_at + self.policy.min_run_s,
            self._merit(request, predicted, reached, run.started_at - request.queued_at),
            now,
            until if request.deadline is None else min(until, self.step_at + STEP_S),
        )

    def _open_cards(self, run: Run) -> int:
        """On the node where it has most. One that is out of service is of no use to the next run."""
        seating = self.room.seating
        cards = [seating.index[seat.card] for seat in run.seats]
        closed = Counter(seating.column[card] for card in cards if not seating.cards[card].open)
        return run.request.shape.gpus - (min(closed.values()) if 0 < len(closed) == len(run.nodes) else 0)

    def _merit(self, request: Request, predicted: Distribution, reached: int, last_wait_s: float) -> Merit:
        policy, waited_s = self.policy, last_wait_s + (0 if request.turn_s else request.waited_s)
        if policy.order == "fifo":
            return Merit(predicted, 0, is_final=True)
        if waited_s >= policy.overdue_s:
            return Merit(predicted, OVERDUE, is_final=True)
        tier = _PRIORITY * request.priority
        if request.deadline is not None:  # one that has passed is no reason to hurry
            left_s = request.deadline - self.step_at
            needed_s = self.predictor.remaining_s(request, _DEADLINE_CONFIDENCE, _EDGES_S[reached])
            if 0 < left_s <= _DEADLINE_MARGIN * needed_s + 2 * STEP_S:
                return Merit(predicted, tier + _DEADLINE - math.log(STEP_S + left_s), is_final=True)
        age = policy.ageing_exponent * math.log1p(waited_s / policy.ageing_s)
        if request.turn_s:  # all of these rank as jobs of a day, so the one that has waited longest is next
            behind = -_TIE_BREAK * math.log1p(request.ran_s)
            return Merit(predicted, tier - math.log(DAY_S) + age + behind, is_final=True)
        rate = predicted.log_gittins(reached) if request.resumable else predicted.log_rate
        if request.run_limit_s < math.inf:
            rate = max(rate, -math.log(max(STEP_S, request.run_limit_s - _EDGES_S[reached])))
        size = request.gpus**-policy.size_exponent if request.resumable else request.shape.nodes**policy.gang_exponent
        return Merit(predicted, tier + rate + math.log(size) + age, is_patient=last_wait_s >= policy.user_patience_s)

    def _rank(self, merit: Merit, request: Request, held: Mapping[str, int], more_milli: int = 0) -> float:
        """Use counts against a user, who is owed a turn if, but for this request, they have less than their part."""
        if merit.is_final:
            return merit.rank
        user = user_key(request.user)
        held_milli = held.get(user, 0) + more_milli
        use = (held_milli + self.tenant.recent_milli.get(user, 0)) / WHOLE
        is_owed = merit.is_patient and held_milli - self._equal_part_milli < request.own_milli
        return merit.rank - self.policy.user_exponent * math.log(use) + _OWED_USER * is_owed

    @cached_property
    def _equal_part_milli(self) -> float:
        users = {key for key in self.held if key.startswith(EACH_USER)}
        users.update(user_key(batch[0].user) for batch in self.tenant.batches.values())
        oldest = min((batch[0].queued_at for batch in self.tenant.batches.values()), default=self.step_at)
        if self.step_at - oldest >= self.policy.late_s:
            return -math.inf  # so nobody is owed a turn
        return max(1, self.held.get(ANY, 0) / max(1, len(users)))


def queue_order(snapshot: Snapshot, tenant: str, now: float, policy: Policy) -> list[Request]:
    """All that the tenant has waiting, first to last as things stand."""
    standing = Standing.of(snapshot, tenant, now, policy)
    waiting = (request for batch in snapshot.tenants[tenant].batches.values() for request in batch)
    return [each.request for each in sorted(standing.ranked(request, 0, standing.held) for request in waiting)]
