"""Writing to the ledger. A caller locks the customer first, and after any workload or tenant that it locks."""

from collections.abc import Collection
from typing import Any

from django.db.models import Max

from billing import months
from billing.models import Book, Customer, MonthClose, Transfer
from gpuaas.common import bulk, hints, live
from tenants.models import Tenant


def lock_customers(tenant_ids: Collection[str]) -> dict[str, Customer]:
    """Always in id order, so that two lockers cannot deadlock."""
    rows = Customer.objects.select_for_update(no_key=True).filter(pk__in=tenant_ids).order_by("pk")
    locked = {each.pk: each for each in rows}
    if missing := sorted(set(tenant_ids) - locked.keys()):
        closed = MonthClose.objects.aggregate(last=Max("month"))["last"]
        fresh = (Customer(tenant_id=each, open_month=months.after(closed) if closed else "") for each in missing)
        Customer.objects.bulk_create(fresh, ignore_conflicts=True)
        return lock_customers(tenant_ids)
    return locked


def lock_customer(tenant: Tenant | str) -> Customer:
    tenant_id = tenant if isinstance(tenant, str) else tenant.pk
    return lock_customers([tenant_id])[tenant_id]


def entry(tenant_id: str, kind: str, debit: Book, credit: Book, micros: int, **about: Any) -> Transfer:
    """Not yet saved. A negative amount moves the other way."""
    if micros < 0:
        debit, credit = credit, debit
    return Transfer(tenant_id=tenant_id, kind=kind, debit=debit, credit=credit, amount_micros=abs(micros), **about)


def book(*entries: Transfer) -> None:
    """Entries of no amount are left out."""
    bulk.insert(Transfer, [each for each in entries if each.amount_micros])


def is_booked(key: str) -> bool:
    return Transfer.objects.filter(key=key).exists()


def announce(tenant_id: str) -> None:
    hints.push(live.news(live.tenant_group(tenant_id), "balance"), live.news(live.OPERATORS, "balance"))
