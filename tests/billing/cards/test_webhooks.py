import time

import pytest

from billing.cards.models import Event
from billing.cards.operations import disputes
from billing.cards.tasks import sweep
from gpuaas.server.demo.stripe import money
from gpuaas.server.demo.stripe.webhooks import signed
from tests.rigs.stripe import WEBHOOK_SECRET, post_webhook
from tests.rigs.stripe_books import USD, attempt_states, funds


@pytest.fixture
def events(stripe, payer):
    """Of a top-up of 100 that is paid, and that we have not heard of. Events will not be listed for a minute."""
    attempt = payer.post("top-ups", amount_micros=100 * USD)
    sweep()
    stripe.pay(attempt)
    return stripe.take_events()


def test_a_webhook_is_answered_before_stripe_is_asked_anything(stripe, payer, events):
    stripe.calls.clear()
    stripe.post(events[0])
    assert (stripe.calls, funds(payer)) == ({}, 0)
    sweep()
    assert funds(payer) == 100 * USD


def test_forged_altered_and_stale_webhooks_are_refused(stripe, payer, events):
    body, signature = signed(events[0], WEBHOOK_SECRET)
    for each in [
        signed(events[0], "whsec_guessed"),
        signed(events[0], WEBHOOK_SECRET, at_s=int(time.time()) - 400),
        (body.replace(b"10000", b"99999"), signature),
        (body, ""),
        (body, "t=soon,v1"),
        (body, "t=1,v1=é"),
        (b"\xff", signature),
    ]:
        assert post_webhook(*each).json()["code"] == "bad_signature"
    assert not Event.objects.exists()
    stripe.deliver(events)


def test_a_signed_body_that_is_no_event_is_refused(stripe):
    assert post_webhook(*signed({"object": "v2.core.event"}, WEBHOOK_SECRET)).status_code == 400


def test_replays_credit_once(stripe, payer, events):
    stripe.deliver([*events, *events, {**events[0], "id": "evt_another"}])
    stripe.wait(hours=1)
    assert (len(payer.list("payments")), funds(payer)) == (1, 100 * USD)


def test_a_payload_is_not_believed(stripe, payer):
    payer.post("top-ups", amount_micros=100 * USD)
    claim = {**stripe.last("checkout.session"), "status": "complete", "payment_status": "paid"}
    stripe.deliver([{"id": "evt_1", "type": "checkout.session.completed", "data": {"object": claim}}])
    assert (attempt_states(payer), funds(payer)) == (["open"], 0)


@pytest.mark.parametrize("first", range(7))
def test_any_event_may_come_first_and_the_rest_backwards(stripe, payer, events, first):
    intent = stripe.last("payment_intent")
    money.refund(stripe.account, intent, 1000)
    money.fail_refund(stripe.account, money.refund(stripe.account, intent, 2000))
    money.dispute(stripe.account, intent, 3000)
    events += stripe.take_events()
    stripe.deliver([events[first], *reversed(events)])
    assert funds(payer) == 60 * USD


def test_a_missed_payment_is_found_by_its_attempt(stripe, payer, events):
    stripe.wait(seconds=20)
    assert (funds(payer), Event.objects.count()) == (100 * USD, 0)


def test_missed_refunds_and_disputes_are_found_among_many_events(stripe, payer, events):
    stripe.deliver(events)
    money.refund(stripe.account, stripe.last("payment_intent"), 1000)
    money.dispute(stripe.account, stripe.last("payment_intent"), 2000)
    for _ in range(120):
        stripe.account.emit("payment_intent.succeeded", {"id": "pi_other", "object": "payment_intent"})
    stripe.wait(days=3)
    assert funds(payer) == 70 * USD


def test_an_event_outlasts_an_outage(stripe, payer, events):
    stripe.is_down = True
    stripe.deliver(events)
    stripe.wait(minutes=5)
    assert funds(payer) == 0
    stripe.is_down = False
    stripe.wait(minutes=5)
    assert funds(payer) == 100 * USD


def test_an_event_that_keeps_failing_holds_up_no_other(stripe, payer, events, monkeypatch, caplog):
    money.dispute(stripe.account, stripe.last("payment_intent"), 2000)
    with monkeypatch.context() as patch:
        patch.setattr(disputes, "reread", lambda payment: 1 / 0)
        for event in [*stripe.take_events(), *events]:
            stripe.post(event)
        sweep()
    assert "will be tried again" in caplog.text
    assert {each.type for each in Event.objects.filter(check_at=None)} == {each["type"] for each in events}
    stripe.wait(minutes=1)
    assert funds(payer) == 80 * USD


def test_the_business_of_another_install_is_ignored(unchecked_stripe, payer):
    stripe, account = unchecked_stripe, unchecked_stripe.account
    stripe.top_up(payer, 100 * USD)
    theirs = money.new_intent(account, 10_000, "usd", None, {"gpuaas_attempt": "att_of_another_install"})
    money.confirm(account, theirs, stripe.last("payment_method"), off_session=False)
    money.refund(account, theirs, 1000)
    money.dispute(account, theirs, 1000)
    account.emit("refund.created", {"id": "re_test", "object": "refund", "payment_intent": "pi_of_test_mode"})
    stripe.deliver()
    assert (len(payer.list("payments")), funds(payer)) == (1, 100 * USD)
    assert not Event.objects.filter(check_at__isnull=False).exists()
