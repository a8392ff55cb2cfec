"""Granted credit pays for use as the use is posted. Callers hold the customers' locks."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from datetime import date, datetime
from typing import NamedTuple

from django.db.models import F, Sum

from billing.models import Book, Charge, Customer, Grant, Transfer
from billing.operations.ledger import book, entry
from billing.queries.ledger import into, unspent_grants
from gpuaas.common import bulk, clock

_SET_REMAINING = """
    UPDATE billing_grant SET remaining_micros = new.micros FROM unnest(%s::text[], %s::bigint[]) AS new (id, micros)
    WHERE billing_grant.id = new.id COLLATE "C"
"""


class Need(NamedTuple):
    until: datetime  # a grant that expired before then cannot pay
    day: date
    invoice_month: str


def grants_to_spend(tenant_ids: Collection[str]) -> dict[str, list[Grant]]:
    found = defaultdict(list)
    for grant in unspent_grants().filter(tenant__in=list(tenant_ids)):
        found[grant.tenant_id].append(grant)
    return found


def draw(grants: Mapping[str, list[Grant]], needs: Mapping[str, Mapping[Need, int]]) -> None:
    """Both are by tenant id."""
    drawn: Counter[tuple[Grant, date, str]] = Counter()
    for tenant_id, its_needs in needs.items():
        for need, micros in sorted(its_needs.items()):
            for grant in grants[tenant_id]:
                if micros and grant.remaining_micros and (grant.expires_at or need.until) >= need.until:
                    taken = min(micros, grant.remaining_micros)
                    grant.remaining_micros, micros = grant.remaining_micros - taken, micros - taken
                    drawn[grant, need.day, need.invoice_month] += taken
    book(*(_credit_use(*about, micros) for about, micros in drawn.items()))
    bulk.execute(_SET_REMAINING, list({(grant.pk, grant.remaining_micros) for grant, _, _ in drawn}))


def give_back(tenant_id: str, day: date, invoice_month: str) -> None:
    """After a correction: credit never pays more than a day cost, or it would turn into cash."""
    paid = Transfer.objects.filter(tenant=tenant_id, kind="credit_use", day=day).values_list("grant")
    by_grant = dict(paid.annotate(net=into(Book.UNBILLED)))
    cost = Charge.objects.filter(tenant=tenant_id, day=day).aggregate(all=Sum("micros", default=0))["all"]
    excess = sum(by_grant.values()) - cost
    for grant in Grant.objects.filter(pk__in=by_grant).order_by(F("expires_at").desc(nulls_first=True), "-pk"):
        if (back := min(excess, by_grant[grant.pk])) > 0:
            grant.remaining_micros, excess = grant.remaining_micros + back, excess - back
            grant.save(update_fields=["remaining_micros"])
            book(_credit_use(grant, day, invoice_month, -back))


def cover(customer: Customer, micros: int) -> None:
    """Pays up to that much of the use that is posted, uninvoiced and not yet paid by credit, newest first."""
    open_rows = {"tenant": customer.pk, "invoice_month__gte": customer.open_month}
    days = Charge.objects.filter(**open_rows).values_list("day", "invoice_month").order_by("-day")
    paid = Transfer.objects.filter(kind="credit_use", **open_rows).values_list("day")
    paid_by_day, needs = dict(paid.annotate(net=into(Book.UNBILLED))), {}
    for day, invoice_month, cost in days.annotate(Sum("micros")):
        if (wanted := min(micros, cost - paid_by_day.get(day, 0))) > 0:
            needs[Need(clock.now(), day, invoice_month)], micros = wanted, micros - wanted
    draw(grants_to_spend([customer.pk]), {customer.pk: needs})


def _credit_use(grant: Grant, day: date, invoice_month: str, micros: int) -> Transfer:
    about = {"grant": grant, "day": day, "invoice_month": invoice_month, "memo": grant.memo}
    return entry(grant.tenant_id, "credit_use", Book.CREDIT, Book.UNBILLED, micros, **about)
