"""Credit that the platform gives away. It is kept apart from cash, and is never paid out."""

from django.db import transaction

from billing.models import Book, Customer, Grant, Transfer
from billing.operations import drawing, usage
from billing.operations.ledger import announce, book, entry, lock_customer
from billing.queries.balances import books
from gpuaas.common import clock
from gpuaas.common.errors import Invalid
from gpuaas.common.money import format_money
from gpuaas.protocol.billing import GrantDraft, Mode
from tenants import audit
from tenants.access import Actor
from tenants.models import Tenant


@transaction.atomic
def grant_credit(tenant: Tenant, draft: GrantDraft, *, actor: Actor) -> Transfer:
    if draft.amount_micros == 0:
        raise Invalid({"amount_micros": "Must not be zero."})
    if draft.expires_at and (draft.amount_micros < 0 or draft.expires_at <= clock.now()):
        raise Invalid({"expires_at": "Must be in the future, and only credit that is given can expire."})
    customer = lock_customer(tenant)
    transfer = _give(customer, draft) if draft.amount_micros > 0 else _take_back(customer, draft)
    audit.record(actor, "credit.grant", tenant.slug, tenant=tenant, **draft.model_dump(mode="json", exclude_none=True))
    announce(tenant.pk)
    return transfer


def expire_grants() -> None:
    """Use up to the moment of expiry is posted first, so that the grant pays for all that it should."""
    lapsed = Grant.objects.filter(remaining_micros__gt=0, expires_at__lte=clock.now()).order_by("expires_at")
    for grant_id, tenant_id, expires_at in lapsed.values_list("pk", "tenant", "expires_at"):
        with transaction.atomic():
            assert expires_at
            usage.post_open_use(lock_customer(tenant_id), until=expires_at)
            grant = Grant.objects.get(pk=grant_id)
            _withdraw(grant, grant.remaining_micros, "expiry", grant.memo)
            announce(tenant_id)


def _give(customer: Customer, draft: GrantDraft) -> Transfer:
    grant = Grant.objects.create(tenant_id=customer.pk, remaining_micros=draft.amount_micros, **dict(draft))
    transfer = entry(customer.pk, "grant", Book.GRANTS, Book.CREDIT, draft.amount_micros, grant=grant, memo=draft.memo)
    book(transfer)
    if customer.mode == Mode.PREPAID:  # or what it overspent while stopping would be invoiced beside unspent credit
        posted = books([customer.pk])[customer.pk]
        drawing.cover(customer, -posted[Book.UNBILLED] - max(0, posted[Book.FUNDS]))
    return transfer


def _take_back(customer: Customer, draft: GrantDraft) -> Transfer:
    usage.post_open_use(customer, until=clock.now())
    grants, wanted = drawing.grants_to_spend([customer.pk])[customer.pk], -draft.amount_micros
    if wanted > (left := sum(each.remaining_micros for each in grants)):
        raise Invalid({"amount_micros": f"Only {format_money(left, digits=6)} of granted credit is unspent."})
    transfers = []
    for grant in sorted(grants, key=lambda each: each.pk, reverse=True):
        if taken := min(wanted, grant.remaining_micros):
            transfers.append(_withdraw(grant, taken, "grant_reversal", draft.memo))
            wanted -= taken
    return transfers[0]


def _withdraw(grant: Grant, micros: int, kind: str, memo: str) -> Transfer:
    grant.remaining_micros -= micros
    grant.save(update_fields=["remaining_micros"])
    book(transfer := entry(grant.tenant_id, kind, Book.CREDIT, Book.GRANTS, micros, grant=grant, memo=memo))
    return transfer
