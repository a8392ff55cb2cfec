"""Whatever happens, usage = ledger = invoices = exports, and all equal a calculation that shares no code with them."""

import csv
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import ROUND_HALF_UP, Decimal
from itertools import count, pairwise

import pytest
from django.db import connection, transaction
from hypothesis import HealthCheck, Phase
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from hypothesis.stateful import run_state_machine_as_test as run_machine

from billing import tasks
from tests.rigs.books import APRIL, UNIT, add_customer, open_shop, pay

MS = timedelta(milliseconds=1)
NEVER = datetime.max.replace(tzinfo=UTC)
VAT = Decimal("0.19")
PRICES = st.integers(1, 9_999_999)
DURATIONS = st.sampled_from([1, 997, 61_003, 1_799_999, 3_600_000, 25_000_001]).map(lambda ms: ms * MS)


@dataclass
class Stretch:
    """A run, or a commitment."""

    gpus: int
    price: int
    start: datetime
    end: datetime = NEVER

    def gpus_at(self, moment):
        return self.gpus if self.start <= moment < self.end else 0


def costs_until(runs, commitments, until):
    """Of each run, then of each commitment. `runs` are in order of start."""
    edges = sorted({min(until, edge) for each in (*runs, *commitments) for edge in (each.start, each.end)})
    paid_ms = [0] * (len(runs) + len(commitments))
    for start, end in pairwise(edges):
        free = sum(each.gpus_at(start) for each in commitments)
        for index, each in enumerate((*runs, *commitments)):
            covered = min(free, each.gpus_at(start)) if index < len(runs) else 0
            free -= covered
            paid_ms[index] += (each.gpus_at(start) - covered) * ((end - start) // MS)
    return [each.price * ms // 3_600_000 for each, ms in zip((*runs, *commitments), paid_ms, strict=True)]


class Crash(BaseException):
    pass


class Months(RuleBasedStateMachine):
    def __init__(self, cloud, acme, minor_unit):
        super().__init__()
        self.cloud, self.acme, self.minor_unit, self.node = cloud, acme, minor_unit, cloud.nodes[0]
        self.began, self.atomic = cloud.clock.now, transaction.atomic()
        self.atomic.__enter__()
        self.prices, self.runs, self.commitments = [(self.began, UNIT)], {}, []
        self.payments, self.cash, self.granted, self.invoiced = [], 0, 0, 0

    def teardown(self):
        try:
            self.cloud.assert_audit_passes()
            self.exports_tie_out()
        finally:
            transaction.set_rollback(True)
            self.atomic.__exit__(None, None, None)
            self.cloud.clock.now = self.began

    @property
    def now(self):
        return self.cloud.clock.now

    @property
    def running(self):
        return [job for job, run in self.runs.items() if run.end == NEVER]

    def costs(self, until):
        return costs_until(list(self.runs.values()), self.commitments, until)

    @initialize(gpus=st.integers(1, 2))
    def begin(self, gpus):
        self.launch(gpus)
        self.top_up(500)

    @precondition(lambda self: len(self.running) < 4)
    @rule(gpus=st.integers(1, 2))
    def launch(self, gpus):
        job = self.cloud.run(self.acme, kind="job", command=["train"], gpus=gpus)
        in_effect = sorted((each for each in self.prices if each[0] <= self.now), key=lambda each: each[0])
        self.runs[job] = Stretch(gpus, in_effect[-1][1], self.now)

    @precondition(lambda self: self.running)
    @rule(which=st.integers(0, 3), late=st.just(0 * MS) | DURATIONS)
    def exit(self, which, late):
        job = self.running[which % len(self.running)]
        self.runs[job].end = max(self.runs[job].start, self.now - late)
        self.node.exit(job, age_ms=(self.now - self.runs[job].end) // MS)

    @precondition(lambda self: self.running)
    @rule(lingers_s=st.sampled_from([0, 7, 45]))
    def stop(self, lingers_s):
        job = self.running[0]
        self.runs[job].end = self.now + timedelta(seconds=min(30, lingers_s))
        self.acme.delete(f"workloads/{job}")
        self.cloud.pass_time(seconds=lingers_s)
        self.node.exit(job, 143)

    @rule(price=PRICES, after=st.just(0 * MS) | DURATIONS)
    def change_price(self, price, after):
        self.prices.append((self.now + after, price))
        fields = {"price_micros_per_hour": price, "effective_at": (self.now + after).isoformat()}
        self.cloud.operator.post("operator/offers/h100/prices", **fields)

    @precondition(lambda self: len(self.commitments) < 2)
    @rule(gpus=st.integers(1, 3), price=PRICES, term=DURATIONS)
    def commit(self, gpus, price, term):
        self.commitments.append(Stretch(gpus, price, self.now, self.now + 3 * term))
        fields = {"gpus": gpus, "price_micros_per_hour": price, "ends_at": (self.now + 3 * term).isoformat()}
        self.cloud.operator.post("operator/tenants/acme/commitments", gpu_type="h100", **fields)

    @rule(minor_units=st.integers(1, 20_000))
    def top_up(self, minor_units):
        self.payments.append(pay(self.cloud, minor_units * self.minor_unit))
        self.cash += minor_units * self.minor_unit

    @precondition(lambda self: len(self.payments) > 1)
    @rule()
    def recall_a_transfer(self):
        payment = self.payments.pop(0)
        self.cloud.operator.post(f"finance/payments/{payment['id']}/reverse", reason="Recalled")
        self.cash -= payment["amount_micros"]

    @rule(minor_units=st.integers(1, 300))
    def refund(self, minor_units):
        body = {"amount_micros": minor_units * self.minor_unit, "reason": "Asked for"}
        reply = self.cloud.operator.request("POST", f"finance/payments/{self.payments[-1]['id']}/refunds", body)
        if reply.status_code < 300:
            self.cash -= body["amount_micros"]
            found = self.acme.get("balance")
            assert found["balance_micros"] >= found["credit_micros"]
        else:
            assert "spent" in reply.json()["detail"]

    @rule(micros=st.integers(1, 20 * UNIT))
    def grant(self, micros):
        self.granted += micros
        self.cloud.operator.post("finance/tenants/acme/credits", amount_micros=micros)

    @rule(duration=DURATIONS, ticks=st.integers(0, 2), crash_at=st.integers(1, 25))
    def tick(self, duration, ticks, crash_at):
        self.cloud.clock.now += duration
        self.crash(tasks.meter, crash_at)
        for _ in range(ticks):
            self.cloud.pass_time(seconds=0)

    @rule(crash_at=st.integers(1, 45), credit_note=st.booleans())
    def close_the_month(self, crash_at, credit_note):
        month, end = f"{self.now:%Y-%m}", (self.now.replace(day=1) + timedelta(days=32)).replace(day=1)
        end = end.replace(hour=0, minute=0, second=0, microsecond=0)
        if end - self.now > timedelta(days=9):  # no run outlasts the 30 days for which its price holds
            while self.running:
                self.exit(0, 0 * MS)
            self.cloud.travel_to(end - timedelta(minutes=77))
            self.launch(1)
        self.cloud.travel_to(end + timedelta(seconds=61))
        self.cloud.operator.post(f"finance/months/{month}/close")
        self.crash(tasks.close_months, crash_at)
        self.cloud.close_month(month)
        self.cloud.close_month(month)

        [invoice] = (each for each in self.acme.list(f"invoices?month={month}") if each["kind"] == "invoice")
        exact = sum(line["use"]["exact_micros"] for line in invoice["lines"] if line["use"])
        self.invoiced += exact
        assert self.invoiced == sum(self.costs(end))
        assert sum(line["amount_micros"] for line in invoice["lines"]) == invoice["total_micros"]
        assert not any(line["amount_micros"] % self.minor_unit for line in invoice["lines"])
        tax = (invoice["net_micros"] * VAT / self.minor_unit).quantize(1, ROUND_HALF_UP) * self.minor_unit
        assert invoice["total_micros"] == invoice["net_micros"] + tax
        if credit_note and invoice["net_micros"] > 0:
            path = f"finance/invoices/{invoice['id']}/credit-notes"
            self.cloud.operator.post(path, amount_micros=self.minor_unit, reason="Outage")

    def crash(self, task, statement_number):
        """The worker dies at that statement, if the task gets so far."""
        statements = count(1)

        def die(execute, sql, *args):
            if "SAVEPOINT" not in sql and next(statements) == statement_number:
                raise Crash
            return execute(sql, *args)

        with suppress(Crash), connection.execute_wrapper(die):
            task()
        # Outside a test, a statement that fails outside any transaction spoils none.
        transaction.set_rollback(False)

    @invariant()
    def every_micro_is_accounted_for(self):
        costs, found = self.costs(self.now), self.acme.get("balance")
        reported = {each["workload_id"]: each["cost_micros"] for each in self.acme.list("usage")}
        assert [reported[job] for job in self.runs] == costs[: len(self.runs)]
        documents = self.acme.list("invoices")
        assert found["funds_micros"] - found["owed_micros"] == self.cash - sum(d["total_micros"] for d in documents)
        invoices = [each for each in documents if each["kind"] == "invoice"]
        carried = sum(line["amount_micros"] for d in invoices for line in d["lines"] if line["kind"] == "adjustment")
        invoiced = sum(d["net_micros"] - d["rounding_micros"] for d in invoices) - carried
        assert found["uninvoiced_micros"] + invoiced + self.granted - found["credit_micros"] == sum(costs)

    def exports_tie_out(self):
        def rows(form):
            return list(csv.DictReader(self.acme.text(f"usage?format={form}").removeprefix("\ufeff").splitlines()))

        assert sum(int(row["cost_micros"]) for row in rows("csv")) == sum(self.costs(self.now))
        focus = rows("focus")
        for document in self.acme.list("invoices"):
            billed = sum(Decimal(row["BilledCost"]) for row in focus if row["InvoiceId"] == document["number"])
            assert billed * UNIT == document["total_micros"]


@pytest.mark.parametrize(("currency", "minor_unit"), [("USD", 10_000), ("JPY", UNIT)])
def test_the_books_tie_out_whatever_happens(cloud, settings, monkeypatch, currency, minor_unit):
    monkeypatch.setattr("channels.db.close_old_connections", lambda: None)  # a stream would close the test's own
    settings.CURRENCY = currency
    open_shop(cloud)
    cloud.operator.patch("finance/seller", name="Example Compute Ltd", address="1 Example Road", payment_days=365)
    cloud.operator.post("finance/tax-rules", country="DE", rate_percent=19)
    acme = add_customer(cloud, country="DE")
    cloud.travel_to(APRIL - timedelta(hours=9))
    budget = {"max_examples": 6, "stateful_step_count": 25, "phases": [Phase.generate], "deadline": None}
    quick = hypothesis_settings(**budget, derandomize=True, database=None, suppress_health_check=list(HealthCheck))
    run_machine(lambda: Months(cloud, acme, minor_unit), settings=quick)
