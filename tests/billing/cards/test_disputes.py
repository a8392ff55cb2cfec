from gpuaas.server.demo.stripe import money
from gpuaas.server.demo.stripe.cards import Card
from tests.rigs.stripe_books import USD, funds, held_in, notices, open_invoice


def statuses(install):
    return [each["status"] for each in install.operator.list("finance/disputes?tenant=acme")]


def test_a_lost_dispute_takes_the_money_and_a_fee_once(stripe, install, payer):
    payment = stripe.top_up(payer, 100 * USD, Card.DISPUTED)
    assert (funds(payer), held_in("fees"), statuses(install)) == (0, 18_200_000, ["needs_response"])
    problem = install.operator.refusal("POST", f"finance/payments/{payment}/refunds", {"reason": "Asked"})
    assert problem["code"] == "nothing_to_refund"

    money.close_dispute(stripe.account, stripe.last("dispute"), won=False)
    stripe.deliver()
    assert (funds(payer), held_in("fees"), statuses(install)) == (0, 18_200_000, ["lost"])
    assert len(notices("dispute")) == 1


def test_a_dispute_opens_a_paid_invoice_again_until_it_is_won(stripe, install, payer):
    path = f"invoices/{open_invoice(install, payer, hours=10)['id']}"
    stripe.pay(payer.post(f"{path}/card-payments"), Card.DISPUTED)
    stripe.deliver()
    assert (payer.get(path)["state"], payer.get(path)["due_micros"]) == ("open", 29_900_000)

    fees = held_in("fees")
    money.close_dispute(stripe.account, stripe.last("dispute"), won=True, fee_returned=1500)
    stripe.deliver()
    assert (payer.get(path)["state"], held_in("fees"), statuses(install)) == ("paid", fees - 15 * USD, ["won"])


def test_a_dispute_that_is_won_undoes_the_write_off_that_it_led_to(stripe, install, payer):
    path = f"invoices/{open_invoice(install, payer, hours=10)['id']}"
    stripe.pay(payer.post(f"{path}/card-payments"), Card.DISPUTED)
    stripe.deliver()
    install.operator.post(f"finance/{path}/write-offs", reason="Disputed")
    money.close_dispute(stripe.account, stripe.last("dispute"), won=True)
    stripe.deliver()
    assert (payer.get(path)["state"], funds(payer), held_in("write_offs")) == ("paid", 0, 0)


def test_a_dispute_of_money_that_is_gone_leaves_a_debt(stripe, install, payer):
    payment = stripe.top_up(payer, 100 * USD)
    install.operator.post(f"finance/payments/{payment}/refunds", amount_micros=40 * USD, reason="Unused")
    money.dispute(stripe.account, stripe.last("payment_intent"))
    stripe.deliver()
    assert payer.get("balance")["balance_micros"] == -40 * USD


def test_an_inquiry_moves_no_money(stripe, install, payer):
    stripe.top_up(payer, 100 * USD)
    about = {"payment_intent": stripe.last("payment_intent")["id"], "amount": 10_000, "currency": "usd"}
    inquiry = stripe.account.add(
        "du", "dispute", **about, status="warning_needs_response", reason="general", balance_transactions=[]
    )
    stripe.account.emit("charge.dispute.created", inquiry)
    stripe.deliver()
    assert (funds(payer), statuses(install)) == (100 * USD, ["warning_needs_response"])


def test_a_dispute_that_settles_in_another_currency_is_booked_in_ours(unchecked_stripe, payer):
    unchecked_stripe.account.settlement = ("eur", 0.8)
    unchecked_stripe.top_up(payer, 100 * USD, Card.DISPUTED)
    assert (funds(payer), held_in("fees")) == (0, 18_200_000)
