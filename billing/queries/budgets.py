from collections import Counter, defaultdict
from collections.abc import Iterable

from django.db.models import Q, QuerySet, Sum

from billing.models import Budget, Charge, CostCentre, Notice
from billing.queries.spending import OpenUse
from gpuaas.common import clock
from gpuaas.protocol import budgets as wire


def budgets() -> QuerySet[Budget]:
    return Budget.objects.order_by("pk")


def budgets_in_force() -> QuerySet[Budget]:
    today = clock.now().date()
    return budgets().filter(Q(starts_on=None) | Q(starts_on__lte=today, ends_on__gte=today))


def cost_centres() -> QuerySet[CostCentre]:
    return CostCentre.objects.order_by("pk")


def notices() -> QuerySet[Notice]:
    return Notice.objects.all()


def describe_budgets(rows: Iterable[Budget]) -> list[wire.Budget]:
    """With one query for each distinct period, however many budgets there are."""
    if not (rows := list(rows)):
        return []
    today = clock.now().date()
    period = {each.pk: each.period(today) for each in rows}
    of_tenant = defaultdict(list)
    for each in rows:
        of_tenant[each.tenant_id].append(each)

    def counting(tenant_id: str, member: str, cost_centre: str) -> list[str]:
        return [each.pk for each in of_tenant[tenant_id] if each.covers(member, cost_centre)]

    spent: Counter[str] = Counter()
    burn: Counter[str] = Counter()
    for days in set(period.values()):
        tenants = {each.tenant_id for each in rows if period[each.pk] == days}
        charges = Charge.objects.filter(tenant__in=tenants, day__range=days)
        for *whose, micros in charges.values_list("tenant", "member", "cost_centre").annotate(Sum("micros")):
            spent.update({each: micros for each in counting(*whose) if period[each] == days})
    use = OpenUse(of_tenant)
    for part in use.unposted():
        ids = counting(part.record.tenant_id, part.record.member, part.record.cost_centre)
        spent.update({each: part.tally.micros for each in ids if period[each][0] <= part.day <= period[each][1]})
    for record in use.records:
        ids = counting(record.tenant_id, record.member, record.cost_centre)
        hourly = use.rater.micros_per_hour(record, use.now)
        burn.update({each: hourly for each in ids if period[each][0] <= today <= period[each][1]})
    return [
        wire.Budget.model_validate(
            {
                **vars(each),
                "monthly": each.starts_on is None,
                "starts_on": period[each.pk][0],
                "ends_on": period[each.pk][1],
                "spent_micros": spent[each.pk],
                "burn_micros_per_hour": burn[each.pk],
            }
        )
        for each in rows
    ]
