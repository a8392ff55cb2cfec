"""The demo's past: the clock is set back, and billing's own operations live through a few months."""

import heapq
import itertools
import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from functools import partial

from django.contrib.auth.hashers import make_password

from billing import months
from billing.operations import budgets, closing, commitments, corrections, grants, parties, payments, prices, reminders
from billing.operations.cost_centres import create_cost_centre
from billing.queries import documents
from billing.queries.balances import balance
from gpuaas.common import clock
from gpuaas.protocol.billing import GrantDraft, Mode
from gpuaas.protocol.budgets import BudgetDraft, CostCentreDraft
from gpuaas.protocol.invoices import BankTransfer, CreditNoteDraft
from gpuaas.protocol.prices import CommitmentDraft, DiscountDraft, PriceDraft
from gpuaas.protocol.tenants import Role
from gpuaas.server.demo import accounts, cast, past_jobs
from tenants.access import Actor, only
from tenants.models import Member, Tenant, User

_CLOSED_MONTHS = 3
_UNIT = 1_000_000
_TOP_UP_MICROS = 2000 * _UNIT


def first_moment() -> datetime:
    month = months.of(clock.now())
    for _ in range(_CLOSED_MONTHS):
        month = months.before(month)
    return months.midnight(months.days(month)[0])


@contextmanager
def clock_at(moment: datetime) -> Iterator[None]:
    real, clock.source = clock.source, lambda: clock.to_ms(moment) * 1_000_000
    try:
        yield
    finally:
        clock.source = real


class History:
    """Its tenants and offers exist since `start`."""

    def __init__(self, start: datetime, operator: Actor) -> None:
        self._start, self._today, self._operator = start, clock.now(), operator
        self._tenants = Tenant.objects.in_bulk(field_name="slug")
        self._node, self._draw, self._numbers = past_jobs.retired_node(), random.Random(4), itertools.count(1)
        self._agenda: list[tuple[datetime, int, Callable[[], object]]] = []

    def live(self) -> None:
        self._at(self._start, self._set_up)
        while self._agenda:
            moment, _, act = heapq.heappop(self._agenda)
            with clock_at(moment):
                act()
        reminders.remind_of_overdue_invoices()
        budgets.watch_budgets()

    def _at(self, moment: datetime, act: Callable[[], object]) -> None:
        if moment <= self._today:
            heapq.heappush(self._agenda, (moment, next(self._numbers), act))

    def _set_up(self) -> None:
        actor, day = self._operator, months.DAY
        parties.change_seller(accounts.SELLER, actor=actor)
        for rule in accounts.TAX_RULES:
            parties.set_tax_rule(rule, actor=actor)
        for slug, terms in accounts.TERMS.items():
            parties.change_customer(self._tenants[slug], terms, actor=actor)
            self._at(self._start + 0.4 * day, partial(self._begin_job, slug))
        for slug in cast.VISITOR_TENANTS:
            self._set_budgets(self._tenants[slug])
            trial = GrantDraft(amount_micros=300 * _UNIT, memo="Trial", expires_at=self._start + 3 * day)
            grants.grant_credit(self._tenants[slug], trial, actor=actor)
        self._at(self._start + 3 * day, grants.expire_grants)
        prices.give_discount(self._tenants["sim-vision"], DiscountDraft(percent=15), actor=actor)
        bought = {"gpu_type": cast.CONTENDED_CARD, "gpus": accounts.COMMITTED_GPUS, "price_micros_per_hour": 2_400_000}
        commitment = CommitmentDraft.model_validate({**bought, "ends_at": self._start + 3 * 365 * day})
        commitments.sell_commitment(self._tenants["sim-language"], commitment, actor=actor)
        for card in (*cast.CARDS, cast.RENTED_CARD):
            cut = PriceDraft(price_micros_per_hour=card.price_micros_per_hour, effective_at=self._start + 45 * day)
            prices.set_price(card.id, cut, actor=actor)
        self._at(months.end(months.of(self._start)), self._close_month)

    def _set_budgets(self, tenant: Tenant) -> None:
        admin = Actor(self._operator.user, Member.objects.get(tenant=tenant, user=self._operator.user))
        codes = sorted({each.cost_centre for each in accounts.HABITS[tenant.slug]})
        with only(tenant):
            budgets.create_budget(BudgetDraft(name="Everything", amount_micros=4000 * _UNIT), actor=admin)
            for code in codes:
                create_cost_centre(CostCentreDraft(code=code, name=code.title()), actor=admin)
                budget = BudgetDraft(name=code.title(), cost_centre=code, amount_micros=2000 * _UNIT)
                budgets.create_budget(budget, actor=admin)

    def _begin_job(self, slug: str) -> None:
        tenant, habit = self._tenants[slug], self._draw.choice(accounts.HABITS[slug])
        ends_at = clock.now() + timedelta(seconds=self._draw.randint(30 * 3600, 130 * 3600))
        if ends_at > self._today:
            ends_at = self._today - timedelta(minutes=self._draw.randint(5, 50))
        if ends_at - clock.now() < timedelta(hours=1):
            return
        if accounts.TERMS[slug].mode == Mode.PREPAID and balance(tenant).balance_micros < _TOP_UP_MICROS:
            self._transfer(tenant, _TOP_UP_MICROS)
        run = past_jobs.begin(tenant, self._member(tenant, habit.by), habit, self._node)
        self._at(ends_at, partial(past_jobs.end, run, habit, self._node, self._draw))
        self._at(ends_at + timedelta(minutes=self._draw.randint(30, 1500)), partial(self._begin_job, slug))

    def _member(self, tenant: Tenant, function: str) -> User:
        user, _ = User.objects.get_or_create({"password": make_password(None)}, email=f"{function}@example.com")
        Member.objects.get_or_create({"role": Role.MEMBER}, tenant=tenant, user=user)
        return user

    def _close_month(self) -> None:
        """The last of them leaves one tenant's invoice unissued, so that the visitor has a month to close."""
        month, next_end = months.before(months.of(clock.now())), months.end(months.of(clock.now()))
        if next_end > self._today:
            for slug in sorted(accounts.TERMS.keys() - {accounts.NOT_YET_INVOICED}):
                closing.invoice_tenant(self._tenants[slug], month, actor=self._operator)
        else:
            closing.ask_to_close(month, actor=self._operator)
            while closing.continue_closing():
                pass
        self._at(min(self._today, clock.now() + 9 * months.DAY), partial(self._collect, month))
        self._at(next_end, self._close_month)

    def _collect(self, month: str) -> None:
        for invoice in documents.unpaid(documents.invoices().filter(month=month)).order_by("pk"):
            if invoice.tenant.slug != accounts.SLOW_PAYER:
                self._transfer(invoice.tenant, documents.due_micros(invoice), invoice.pk)
            elif month == months.of(self._start):
                outage = CreditNoteDraft(amount_micros=120 * _UNIT, reason="Goodwill for a node's outage")
                corrections.issue_credit_note(invoice.pk, outage, actor=self._operator)
                self._transfer(invoice.tenant, 500 * _UNIT, invoice.pk)

    def _transfer(self, tenant: Tenant, micros: int, invoice_id: str | None = None) -> None:
        transfer = BankTransfer(amount_micros=micros, reference=f"SIM-{next(self._numbers):05}", invoice=invoice_id)
        payments.record_bank_transfer(tenant, transfer, actor=self._operator)
