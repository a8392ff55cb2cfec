"""Posts use: the same difference goes to the record, to its charges and to the ledger, in one transaction."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime

from django.db.models import Sum

from billing import months, rating
from billing.models import Book, Charge, Customer, Grant, Meter, Transfer, UsageRecord
from billing.operations import drawing
from billing.operations.ledger import book, entry
from billing.rating import Rater, Tally
from gpuaas.common import bulk

_ADD_CHARGES = """
    INSERT INTO billing_charge AS charge
        (tenant_id, usage_id, member, cost_centre, day, invoice_month, late_from, micros, elapsed_ms, covered_ms)
    SELECT u.tenant_id, u.id, u.member, u.cost_centre, day, invoice_month, late_from,
           sum(micros), sum(elapsed_ms), sum(covered_ms)
    FROM unnest(%s::text[], %s::date[], %s::text[], %s::text[], %s::bigint[], %s::bigint[], %s::bigint[])
        AS piece (usage_id, day, invoice_month, late_from, micros, elapsed_ms, covered_ms)
    JOIN billing_usagerecord u ON u.id = piece.usage_id COLLATE "C"
    GROUP BY u.id, day, invoice_month, late_from
    ON CONFLICT (usage_id, day, invoice_month) DO UPDATE SET micros = charge.micros + excluded.micros,
        elapsed_ms = charge.elapsed_ms + excluded.elapsed_ms, covered_ms = charge.covered_ms + excluded.covered_ms
"""
_MARK_POSTED = """
    UPDATE billing_usagerecord u
    SET ended_at = new.ended_at, posted_until = new.until, posted_micros = new.micros, posted_covered_ms = new.covered
    FROM unnest(%s::text[], %s::timestamptz[], %s::timestamptz[], %s::bigint[], %s::bigint[])
        AS new (id, ended_at, until, micros, covered)
    WHERE u.id = new.id COLLATE "C"
"""


@dataclass(frozen=True, slots=True)
class _Piece:
    """What a record's posting changes on one day."""

    record: UsageRecord
    day: date
    until: datetime
    invoice_month: str
    change: Tally

    @property
    def late_from(self) -> str:
        return "" if (month := months.of(self.day)) == self.invoice_month else month


def post(records: Sequence[UsageRecord], customers: Mapping[str, Customer], *, until: datetime) -> None:
    """`customers` are locked, and `records` were read since. One that has ended is posted to its end."""
    if not records:
        return
    rater, grants = Rater(records), drawing.grants_to_spend(customers)
    pieces: list[_Piece] = []
    for record in records:
        target = record.billed_until(record.ended_at or max(until, record.posted_until))
        pieces += _pieces(record, target, rater, customers[record.tenant_id], grants[record.tenant_id])
        tally = rater.tally(record, target)
        record.posted_until, record.posted_micros, record.posted_covered_ms = target, tally.micros, tally.covered_ms
    marks = [(r.pk, r.ended_at, r.posted_until, r.posted_micros, r.posted_covered_ms) for r in records]
    bulk.execute(_MARK_POSTED, marks)
    changes = [
        (p.record.pk, p.day, p.invoice_month, p.late_from, p.change.micros, p.change.elapsed_ms, p.change.covered_ms)
        for p in pieces
    ]
    bulk.execute(_ADD_CHARGES, changes)
    book(*map(_transfer, pieces))
    _spend_credit(pieces, grants)


def _pieces(
    record: UsageRecord, target: datetime, rater: Rater, customer: Customer, grants: list[Grant]
) -> Iterator[_Piece]:
    def piece(day: date, until: datetime, change: Tally) -> _Piece:
        return _Piece(record, day, until, max(months.of(day), customer.open_month), change)

    since = record.posted_until
    if target < since or rater.tally(record, since) != rating.posted(record):
        since = min(since, target)
        yield from (piece(*each) for each in _corrections(record, since, rater))
    expiries = [each.expires_at for each in grants if each.expires_at]
    while since < target:
        until = min(target, _end_of(since.date()), *(each for each in expiries if each > since))
        yield piece(since.date(), until, rater.tally(record, until) - rater.tally(record, since))
        since = until


def _corrections(record: UsageRecord, until: datetime, rater: Rater) -> Iterator[tuple[date, datetime, Tally]]:
    """A late report has changed what was posted: an earlier end, or another share of a commitment."""
    days = Charge.objects.filter(usage=record).values_list("day").order_by("day")
    for day, *was in days.annotate(Sum("micros"), Sum("elapsed_ms"), Sum("covered_ms")):
        start, end = min(until, months.midnight(day)), min(until, _end_of(day))
        if (change := rater.tally(record, end) - rater.tally(record, start) - Tally(*was)) != Tally():
            yield day, end, change


def _transfer(piece: _Piece) -> Transfer:
    record, micros = piece.record, piece.change.micros
    about = {"usage_id": record.pk, "day": piece.day, "invoice_month": piece.invoice_month}
    kind = "usage" if micros > 0 else "correction"
    memo = f"Unfilled beside {record.workload_name}" if record.meter == Meter.UNFILLED else record.workload_name
    return entry(record.tenant_id, kind, Book.UNBILLED, Book.REVENUE, micros, memo=memo, **about)


def _spend_credit(pieces: list[_Piece], grants: Mapping[str, list[Grant]]) -> None:
    needs: dict[str, Counter[drawing.Need]] = defaultdict(Counter)
    lowered = set()
    for piece in pieces:
        if piece.change.micros > 0:
            needs[piece.record.tenant_id][drawing.Need(piece.until, piece.day, piece.invoice_month)] += (
                piece.change.micros
            )
        elif piece.change.micros < 0:
            lowered.add((piece.record.tenant_id, piece.day, piece.invoice_month))
    drawing.draw(grants, needs)
    for each in sorted(lowered):
        drawing.give_back(*each)


def _end_of(day: date) -> datetime:
    return months.midnight(day + months.DAY)
