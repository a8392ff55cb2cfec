import pytest

from gpuaas.server.demo.stripe import money
from gpuaas.server.demo.stripe.cards import Card
from tests.rigs.stripe import REFUND
from tests.rigs.stripe_books import USD, funds, notices

WHY = {"reason": "Unused"}


@pytest.fixture
def finance(install):
    return install.operator


@pytest.fixture
def path(stripe, payer):
    """That refunds a top-up of 100."""
    return f"finance/payments/{stripe.top_up(payer, 100 * USD)}/refunds"


def states(api):
    return [each["state"] for each in reversed(api.list("refunds"))]


def test_a_payment_is_refunded_in_parts_up_to_its_amount(stripe, finance, payer, path):
    assert finance.post(path, amount_micros=30 * USD, **WHY)["state"] == "succeeded"
    assert "At most $70.00" in finance.refusal("POST", path, {"amount_micros": 71 * USD, **WHY})["detail"]
    assert finance.refusal("POST", path, {"amount_micros": 1, **WHY})["status"] == 422
    assert finance.post(path, **WHY)["amount_micros"] == 70 * USD
    stripe.deliver()
    assert (funds(payer), states(payer)) == (0, ["succeeded"] * 2)
    assert finance.refusal("POST", path, WHY)["code"] == "nothing_to_refund"
    assert (len(finance.list("finance/refunds")), finance.list("finance/refunds?tenant=other")) == (2, [])


def test_neither_granted_credit_nor_spent_cash_is_refunded(stripe, install, finance, payer, path):
    install.add_node()
    workload = install.run(payer)
    install.pass_time(hours=10)
    payer.delete(f"workloads/{workload}")
    install.settle()
    finance.post("finance/tenants/acme/credits", amount_micros=500 * USD)
    assert finance.post(path, **WHY)["amount_micros"] == 70_100_000
    assert payer.get("balance")["balance_micros"] == 500 * USD


@pytest.mark.parametrize("hours", [0.01, 30])
def test_a_refund_whose_reply_was_lost_is_held_and_made_once(stripe, finance, payer, path, hours):
    stripe.unanswered.add(REFUND)
    assert (finance.post(path, amount_micros=30 * USD, **WHY)["state"], funds(payer)) == ("pending", 70 * USD)
    stripe.account.all("event")[-1]["type"] = "lost"
    stripe.wait(hours=hours)
    assert (states(payer), funds(payer), len(stripe.account.all("refund"))) == (["succeeded"], 70 * USD, 1)


@pytest.mark.parametrize(("minutes", "state", "left"), [(5, "succeeded", 0), (61, "failed", 100 * USD)])
def test_a_refund_that_never_arrived_is_sent_again_or_returned(stripe, finance, payer, path, minutes, state, left):
    stripe.is_down = True
    finance.post(path, **WHY)
    stripe.is_down = False
    stripe.wait(minutes=minutes)
    assert (states(payer), funds(payer)) == ([state], left)


def test_one_that_was_given_up_and_then_turns_up_is_booked_after_all(stripe, finance, payer, path):
    stripe.unreachable.add(REFUND)
    refund = finance.post(path, **WHY)
    stripe.wait(hours=2)
    money.refund(stripe.account, stripe.last("payment_intent"), metadata={"gpuaas_refund": refund["id"]})
    stripe.deliver()
    assert (states(payer), funds(payer)) == (["failed", "succeeded"], 0)


def test_a_refund_that_stripe_refuses_returns_the_money(stripe, finance, payer, path):
    money.dispute(stripe.account, stripe.last("payment_intent"), 1000)
    problem = finance.refusal("POST", path, WHY)
    assert (problem["code"], "charged back" in problem["detail"], funds(payer)) == ("refund_failed", True, 100 * USD)
    stripe.deliver()


def test_a_refund_that_fails_at_once_returns_the_money(stripe, finance, payer):
    payment = stripe.top_up(payer, 100 * USD, Card.REFUND_FAILS)
    assert finance.refusal("POST", f"finance/payments/{payment}/refunds", WHY)["code"] == "refund_failed"
    stripe.deliver()
    assert (states(payer), funds(payer)) == (["failed"], 100 * USD)


def test_a_refund_that_fails_days_later_returns_the_money_once(stripe, finance, payer, path):
    finance.post(path, **WHY)
    stripe.wait(days=5)
    money.fail_refund(stripe.account, stripe.last("refund"))
    stripe.account.emit("refund.updated", stripe.last("refund"))
    stripe.deliver()
    assert (states(payer), funds(payer), len(notices("refund_failed"))) == (["failed"], 100 * USD, 1)


def test_a_refund_in_stripes_dashboard_is_booked_and_followed_to_its_end(stripe, payer, path):
    refund = money.refund(stripe.account, stripe.last("payment_intent"), 2500)
    refund["status"] = "pending"
    stripe.deliver()
    assert (states(payer), funds(payer)) == (["pending"], 75 * USD)
    refund["status"] = "succeeded"
    stripe.wait(hours=2)
    assert (states(payer), payer.list("payments")[0]["returned_micros"]) == (["succeeded"], 25 * USD)


def test_a_card_is_not_refunded_once_stripe_is_disconnected(settings, finance, payer, path):
    settings.STRIPE_SECRET_KEY = ""
    assert (finance.refusal("POST", path, WHY)["code"], funds(payer)) == ("cards_unavailable", 100 * USD)
