import pytest

from gpuaas.server.demo.stripe.cards import Card
from tests.rigs.stripe import CHARGE
from tests.rigs.stripe_books import USD, attempt_states, funds

TOP_UP = {"amount_micros": 20 * USD, "pay_with": "saved_card"}


def last4(api):
    return (card := api.get("wallet")["saved_card"]) and card["last4"]


def attached(stripe):
    return [each["card"]["last4"] for each in stripe.account.all("payment_method") if each["customer"]]


def test_a_card_that_was_saved_at_a_top_up_is_charged_at_once(stripe, payer):
    assert payer.refusal("POST", "top-ups", TOP_UP)["code"] == "no_saved_card"
    stripe.top_up(payer, 10 * USD, save_card=True)
    assert (payer.post("top-ups", **TOP_UP)["state"], funds(payer)) == ("succeeded", 30 * USD)
    stripe.deliver()
    assert (last4(payer), funds(payer)) == ("4242", 30 * USD)


@pytest.mark.parametrize(
    ("card", "code"), [(Card.DECLINED_LATER, "card_declined"), (Card.AUTHENTICATES, "authentication_required")]
)
def test_a_decline_is_a_refusal_that_frees_its_key(stripe, payer, card, code):
    stripe.save_card(payer, card)
    problem = payer.refusal("POST", "top-ups", TOP_UP, Idempotency_Key="k")
    assert (problem["status"], problem["code"], funds(payer)) == (402, code, 0)
    stripe.save_card(payer)
    assert payer.request("POST", "top-ups", TOP_UP, Idempotency_Key="k").json()["state"] == "succeeded"


@pytest.mark.parametrize("fault", ["unanswered", "broken"])
@pytest.mark.parametrize("hours", [0.01, 30])
def test_a_charge_whose_reply_was_lost_is_looked_up_and_never_sent_again(stripe, payer, fault, hours):
    stripe.save_card(payer)
    getattr(stripe, fault).add(CHARGE)
    assert payer.post("top-ups", **TOP_UP)["state"] == "pending"
    assert payer.refusal("POST", "top-ups", TOP_UP)["code"] == "charge_in_flight"
    stripe.calls.clear()
    stripe.account.all("event")[-1]["type"] = "lost"
    stripe.wait(hours=hours)
    assert (funds(payer), stripe.calls[CHARGE], len(stripe.account.all("payment_intent"))) == (20 * USD, 0, 1)


def test_a_decline_whose_reply_was_lost_is_found_too(stripe, payer):
    stripe.save_card(payer, Card.AUTHENTICATES)
    stripe.unanswered.add(CHARGE)
    payer.post("top-ups", **TOP_UP)
    stripe.wait(seconds=20)
    assert payer.list("card-attempts")[0]["failure_code"] == "authentication_required"


@pytest.mark.parametrize(("minutes", "state", "micros"), [(5, "succeeded", 20 * USD), (61, "failed", 0)])
def test_a_charge_that_never_arrived_is_sent_again_only_within_the_hour(stripe, payer, minutes, state, micros):
    stripe.save_card(payer)
    stripe.unreachable.add(CHARGE)
    payer.post("top-ups", **TOP_UP)
    stripe.unreachable.clear()
    stripe.wait(minutes=minutes)
    assert (attempt_states(payer)[-1], funds(payer)) == (state, micros)


def test_a_card_that_is_removed_during_an_outage_is_not_charged_after_it(stripe, payer):
    stripe.save_card(payer)
    stripe.is_down = True
    payer.post("top-ups", **TOP_UP)
    payer.delete("saved-card")
    assert last4(payer) is None
    stripe.is_down = False
    stripe.wait(minutes=1)
    assert (attempt_states(payer)[-1], attached(stripe), stripe.calls[CHARGE]) == ("failed", [], 0)


def test_the_card_entered_last_wins_and_a_late_webhook_brings_none_back(stripe, payer):
    for card in (Card.WORKS, Card.AUTHENTICATES):
        stripe.pay(payer.post("saved-card"), card)
        stripe.clock.advance(seconds=1)
    events = stripe.take_events()
    stripe.unreachable.add("GET /v1/events")
    stripe.deliver(events[::-1])
    stripe.wait(seconds=1)
    assert (last4(payer), attached(stripe)) == ("3184", ["3184"])

    payer.delete("saved-card")
    stripe.deliver([{**each, "id": f"{each['id']}_late"} for each in events])
    assert (last4(payer), attached(stripe)) == (None, [])


def test_changes_at_stripe_are_followed(stripe, payer):
    stripe.save_card(payer)
    method = stripe.last("payment_method")
    method["card"]["last4"] = "1881"
    stripe.account.emit("payment_method.automatically_updated", method)
    stripe.deliver()
    assert last4(payer) == "1881"
    method["customer"] = None
    stripe.account.emit("payment_method.detached", method)
    stripe.deliver()
    assert last4(payer) is None
