import psycopg
import pytest
from django.db import connection, transaction

from billing.cards import stripe_calls
from billing.cards.operations import intents, recharging
from billing.cards.tasks import sweep
from gpuaas.server.demo.stripe.cards import Card
from tenants.access import all_tenants
from tests.rigs.cloud import at_once
from tests.rigs.stripe import CHARGE, REFUND, SESSION
from tests.rigs.stripe_books import USD, attempt_states, funds

TOP_UP = {"amount_micros": 20 * USD, "pay_with": "saved_card"}
RECHARGE = {"threshold_micros": 0, "amount_micros": 20 * USD, "monthly_cap_micros": 100 * USD, "consent": True}
_SEEN_FROM_OUTSIDE = """
    SELECT (SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND state LIKE 'idle in trans%'),
           (SELECT count(*) FROM cards_attempt WHERE state = 'pending')
         + (SELECT count(*) FROM cards_refund WHERE state = 'pending')
"""


def as_platform(act, *args):
    with all_tenants():
        act(*args)


def test_stripe_is_called_with_no_transaction_open_and_the_key_committed(committing_cloud, stripe, payer):
    seen, where = (
        [],
        {name: connection.get_connection_params()[name] for name in ("dbname", "user", "password", "host", "port")},
    )
    with psycopg.connect(**where, autocommit=True) as outside:
        stripe.on_call = lambda line: seen.append((line, *outside.execute(_SEEN_FROM_OUTSIDE).fetchone()))
        first = payer.request("POST", "top-ups", {"amount_micros": USD, "save_card": True}, Idempotency_Key="a")
        stripe.pay(first.json())
        stripe.deliver()
        payment = payer.request("POST", "top-ups", TOP_UP, Idempotency_Key="b").json()["payment_id"]
        path = f"finance/payments/{payment}/refunds"
        committing_cloud.operator.request("POST", path, {"reason": "Unused"}, Idempotency_Key="c")
        stripe.deliver()
    assert {transactions for _, transactions, _ in seen} == {0}
    assert {(SESSION, 0, 1), (CHARGE, 0, 1), (REFUND, 0, 1)} <= set(seen)


def test_a_call_from_inside_a_transaction_is_an_error(stripe):
    with transaction.atomic(), pytest.raises(RuntimeError, match="durable"):
        stripe_calls.read_intent("pi_any")
    assert not stripe.calls


def test_one_key_sent_many_times_at_once_charges_once(committing_cloud, stripe, payer):
    stripe.save_card(payer)
    replies = at_once(*[lambda: payer.request("POST", "top-ups", TOP_UP, Idempotency_Key="k")] * 6)
    assert len({(each.status_code, each.content) for each in replies}) == 1
    assert (funds(payer), len(stripe.account.all("payment_intent"))) == (20 * USD, 1)


def test_a_payment_that_many_hear_of_at_once_is_credited_once(committing_cloud, stripe, payer):
    stripe.pay(payer.post("top-ups", amount_micros=100 * USD, save_card=True), Card.WORKS)
    at_once(sweep, *[lambda: as_platform(intents.reread, stripe.last("payment_intent")["id"])] * 5)
    assert (len(payer.list("receipts")), funds(payer)) == (1, 100 * USD)


def test_refunds_at_once_cannot_pass_the_payment(committing_cloud, stripe, payer):
    path = f"finance/payments/{stripe.top_up(payer, 100 * USD)}/refunds"
    body = {"amount_micros": 40 * USD, "reason": "Unused"}
    replies = at_once(*[lambda: committing_cloud.operator.request("POST", path, body)] * 5)
    assert sorted(each.status_code for each in replies) == [201, 201, 422, 422, 422]
    assert (funds(payer), stripe.calls[REFUND]) == (20 * USD, 2)


def test_many_who_see_a_low_balance_begin_one_recharge(committing_cloud, stripe, payer):
    stripe.save_card(payer)
    payer.post("auto-recharge", **RECHARGE)
    at_once(sweep, *[lambda: as_platform(recharging.begin_due_recharges)] * 5)
    stripe.wait(seconds=5)
    assert (attempt_states(payer), funds(payer)) == (["succeeded"] * 2, 20 * USD)
