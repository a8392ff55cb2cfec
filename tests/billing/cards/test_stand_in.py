"""The other tests mean something only if the stand-in is as strict as Stripe."""

import pytest
from stripe import IdempotencyError, InvalidRequestError, StripeClient

from tests.rigs.stripe import KEY


@pytest.fixture
def sdk(stripe):
    return StripeClient(KEY, base_addresses={"api": stripe.account.url}).v1


@pytest.mark.parametrize(
    ("params", "complaint"),
    [
        ({"payment_method_types": ["card"]}, "unknown parameter: payment_method_types"),
        ({"allow_promotion_codes": "yes"}, "Invalid value for allow_promotion_codes"),
        ({"line_items": [{"quantity": 1.5}]}, r"Invalid value for line_items\[0\]\[quantity\]"),
        ({"line_items": [{"price_data": {"unit_amount": 50}}]}, r"Missing required param: .*\[currency\]"),
    ],
)
def test_parameters_are_checked_against_the_sdks_types(sdk, params, complaint):
    with pytest.raises(InvalidRequestError, match=complaint):
        sdk.checkout.sessions.create(params)


def test_a_key_holds_for_the_same_parameters_and_one_day(sdk, clock):
    def create(name):
        return sdk.customers.create({"name": name}, {"idempotency_key": "k"}).id

    first = create("a")
    assert create("a") == first
    with pytest.raises(IdempotencyError):
        create("b")
    clock.advance(hours=24)
    assert create("a") != first
