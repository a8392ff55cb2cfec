from collections.abc import Iterable

from django.db.models import Case, F, OuterRef, Q, QuerySet, Subquery, Sum, When
from django.db.models.functions import Coalesce

from billing.models import Book, Grant, Payment, Transfer
from gpuaas.protocol import invoices as wire

# The tenant's side of the ledger. What a payment cost the platform is on neither.
_OWN_BOOKS = (Book.FUNDS, Book.CREDIT, Book.UNBILLED, Book.RECEIVABLE)


def ledger() -> QuerySet[Transfer]:
    return Transfer.objects.all()


def tenants_own_entries() -> QuerySet[Transfer]:
    return ledger().filter(Q(debit__in=_OWN_BOOKS) | Q(credit__in=_OWN_BOOKS))


def into(book: Book) -> Sum:
    """Sums transfers as what they credited to a book, less what they debited from it."""
    amount = F("amount_micros")
    return Sum(Case(When(credit=book, then=amount), When(debit=book, then=-amount)), default=0)


def net_into(book: Book, transfers: QuerySet[Transfer]) -> int:
    return int(transfers.aggregate(net=into(book))["net"])


def net_for_each(owner: str, book: Book, **conditions: object) -> Coalesce:
    """`into`, as an annotation of the rows that transfers name in their field `owner`."""
    transfers = ledger().filter(**{owner: OuterRef("pk")}, **conditions).values(owner)
    return Coalesce(Subquery(transfers.annotate(net=into(book)).values("net")), 0)


def grants() -> QuerySet[Grant]:
    return Grant.objects.all()


def unspent_grants() -> QuerySet[Grant]:
    """In the order in which they are spent: those that expire first come first."""
    return grants().filter(remaining_micros__gt=0).order_by(F("expires_at").asc(nulls_last=True), "pk")


def payments() -> QuerySet[Payment]:
    return Payment.objects.select_related("tenant", "receipt")


def kept_micros(payment: Payment) -> int:
    """What has not been refunded, disputed or reversed."""
    return net_into(Book.FUNDS, ledger().filter(payment=payment))


def describe_payments(rows: Iterable[Payment]) -> list[wire.Payment]:
    rows = list(rows)
    kept = dict(ledger().filter(payment__in=rows).values_list("payment").annotate(net=into(Book.FUNDS)))
    return [
        wire.Payment.model_validate(
            {
                **vars(each),
                "tenant": each.tenant.slug,
                "receipt_number": each.receipt.number,
                "returned_micros": each.amount_micros - kept[each.pk],
            }
        )
        for each in rows
    ]
