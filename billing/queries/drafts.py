"""What a document would say. A preview and the real thing come from the same function."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from django.conf import settings
from django.db.models import Case, Exists, F, OuterRef, QuerySet, Sum, When

from billing import months, tax
from billing.models import Book, Charge, Customer, Meter, MonthClose
from billing.queries import parties
from billing.queries.balances import books
from billing.queries.documents import invoices
from billing.queries.ledger import ledger, net_into
from gpuaas.common import clock
from gpuaas.common.money import round_to_minor
from gpuaas.protocol import invoices as wire
from gpuaas.protocol.billing import UNFILLED_SKU_PREFIX, Mode
from tenants.models import Tenant

_ALIKE = ("meter", "sku", "unit", "preemptible", "list_price_micros_per_hour", "price_micros_per_hour")


def heading(customer: Customer) -> dict[str, Any]:
    """What every kind of document takes from its two parties."""
    return {
        "seller": parties.as_seller(parties.seller()),
        "buyer": parties.as_buyer(customer),
        "currency": settings.CURRENCY,
        "mode": customer.mode,
        "order_number": customer.order_number,
        "simulated": settings.DEMO,
    }


def draft_invoice(customer: Customer, month: str) -> wire.Content:
    lines = _usage_lines(customer, month)
    used, exact = sum(line.amount_micros for line in lines), sum(line.use.exact_micros for line in lines if line.use)
    drawn = ledger().filter(tenant=customer.pk, kind="credit_use", invoice_month=month)
    exact_credit = net_into(Book.UNBILLED, drawn)
    if credit := _rounded_credit(exact_credit, exact, used):
        lines.append(wire.Line(kind="credit", description="Granted credit applied", amount_micros=-credit))
    carried = overbilled(customer, month, lines)
    for earlier, micros in carried.items():
        description = f"Overbilled for {months.in_words(earlier)}: corrected on its own invoice, by credit note"
        lines.append(wire.Line(kind="adjustment", description=description, amount_micros=micros))
    net, treatment = used - credit + carried.total(), tax.treatment(customer, tax.rules())
    tax_micros = round_to_minor(net * treatment.rate_ppm, divided_by=tax.MILLION)
    internal = customer.mode == Mode.INTERNAL
    funds = 0 if internal else books([customer.pk])[customer.pk][Book.FUNDS]
    return wire.Content(
        **heading(customer),
        title="Chargeback statement" if internal else "Invoice",
        lines=[*lines, *tax_lines(treatment.name, treatment.rate_ppm, tax_micros)],
        net_micros=net,
        tax_name=treatment.name,
        tax_rate_ppm=treatment.rate_ppm,
        tax_micros=tax_micros,
        total_micros=net + tax_micros,
        note=treatment.note,
        rounding_micros=used - credit - (exact - exact_credit),
        prepaid_micros=max(0, min(funds, net + tax_micros)),
        bank_details="" if internal else parties.seller().bank_details,
    )


def overbilled(customer: Customer, month: str, lines: Iterable[wire.Line]) -> Counter[str]:
    """By earlier month: what late reports took off its use, less the granted credit that this gave back.

    That must go back as it was billed, at its tax rate and only if it was paid, so it cannot lower this invoice.
    """
    found: Counter[str] = Counter()
    for line in lines:
        if line.use and line.use.late_from:
            found[line.use.late_from] -= line.amount_micros
    for earlier in +found:
        drawn = ledger().filter(kind="credit_use", tenant=customer.pk, invoice_month=month)
        found[earlier] += round_to_minor(net_into(Book.UNBILLED, drawn.filter(day__range=months.days(earlier))))
    return +found


def tax_lines(name: str, rate_ppm: int, micros: int) -> list[wire.Line]:
    description = f"{name} {rate_ppm / 10_000:g}%"
    return [wire.Line(kind="tax", description=description, amount_micros=micros)] if rate_ppm else []


def months_to_invoice(customer: Customer) -> list[str]:
    """Oldest first. The last may still be running."""
    charges = Charge.objects.filter(tenant=customer.pk, invoice_month__gte=customer.open_month)
    return sorted(charges.values_list("invoice_month", flat=True).distinct())


def tenants_to_invoice(month: str) -> QuerySet[Tenant]:
    charged = Charge.objects.filter(tenant=OuterRef("pk"), invoice_month=month)
    return Tenant.objects.filter(Exists(charged), ~Exists(invoices().filter(tenant=OuterRef("pk"), month=month)))


def describe_draft(tenant: Tenant, month: str) -> wire.Draft:
    customer = parties.customer_of(tenant)
    customer.tenant = tenant
    return wire.Draft(**dict(draft_invoice(customer, month)), tenant=tenant.slug, month=month)


def describe_drafts(tenants: Iterable[Any]) -> list[wire.Draft]:
    """Each tenant is annotated with the `month` that is wanted."""
    return [describe_draft(tenant, tenant.month) for tenant in tenants]


def describe_month(month: str) -> wire.MonthState:
    closes = list(MonthClose.objects.filter(month__gte=month))
    if closes:
        state = "closed" if any(each.finished_at for each in closes) else "closing"
    else:
        state = "ended" if months.end(month) <= clock.now() else "running"
    totals = list(invoices().filter(month=month).values_list("total_micros", flat=True))
    return wire.MonthState(
        month=month,
        state=state,
        invoices=len(totals),
        invoiced_micros=sum(totals),
        tenants_to_invoice=tenants_to_invoice(month).count(),
    )


def describe_unfilled(sku: str, milli: int) -> str:
    return f"{sku.removeprefix(UNFILLED_SKU_PREFIX)}, {milli / 10:g}% of a shared card left unfilled"


def _usage_lines(customer: Customer, month: str) -> list[wire.Line]:
    charges = Charge.objects.filter(tenant=customer.pk, invoice_month=month)
    unfilled_milli = Case(When(usage__meter=Meter.UNFILLED, then="usage__gpu_milli"))
    alike = {**{name: F(f"usage__{name}") for name in _ALIKE}, "unfilled_milli": unfilled_milli}
    groups = charges.values("late_from", **alike).annotate(
        unit_ms=Sum(F("elapsed_ms") * F("usage__units")), covered=Sum("covered_ms"), exact_micros=Sum("micros")
    )
    uses = [wire.LineUse(**each, covered_ms=each["covered"]) for each in groups.order_by("late_from", *alike)]
    return [
        wire.Line(kind="usage", description=_describe(use), amount_micros=round_to_minor(use.exact_micros), use=use)
        for use in uses
        if not use.unfilled_milli or use.unit_ms or use.covered_ms or use.exact_micros  # or all of it proved untrue
    ]


def _describe(use: wire.LineUse) -> str:
    if use.meter == Meter.COMMITMENT:
        what = f"{use.sku}, commitment"
    elif use.meter == Meter.STORAGE:
        what = f"{use.sku}, storage"
    elif use.unfilled_milli:
        what = describe_unfilled(use.sku, use.unfilled_milli)
    else:
        what = f"{use.sku}, {'preemptible' if use.preemptible else 'on demand'}"
    return f"{what} (late, for {months.in_words(use.late_from)})" if use.late_from else what


def _rounded_credit(exact_credit: int, exact_use: int, rounded_use: int) -> int:
    """Rounding must not leave a cent to pay, or to get back, on a month that credit paid for."""
    if exact_credit == exact_use != 0:
        return rounded_use
    return (
        min(round_to_minor(exact_credit), rounded_use) if 0 < exact_credit < exact_use else round_to_minor(exact_credit)
    )
