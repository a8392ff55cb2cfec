import pytest
from stripe import HTTPClient

from gpuaas.common.money import minor_unit_micros
from tests.rigs.stripe import KEY, WEBHOOK_SECRET, Stripe
from tests.rigs.stripe_books import held_in


@pytest.fixture
def install(request, db, clock):
    """It commits if the test asks for `committing_cloud`. The month has just begun."""
    clock.now = clock.now.replace(day=2)
    return request.getfixturevalue("committing_cloud" if "committing_cloud" in request.fixturenames else "cloud")


@pytest.fixture
def unchecked_stripe(install, settings, monkeypatch):
    monkeypatch.setattr(HTTPClient, "INITIAL_DELAY", 0)
    with Stripe(install.clock) as fake:
        settings.STRIPE_API_URL = fake.account.url
        settings.STRIPE_SECRET_KEY, settings.STRIPE_WEBHOOK_SECRET = KEY, WEBHOOK_SECRET
        yield fake
        fake.shutdown()


@pytest.fixture
def stripe(unchecked_stripe):
    """Whatever the test does, our `stripe` book must equal Stripe's balance after it."""
    yield unchecked_stripe
    assert held_in("stripe") == unchecked_stripe.account.balance * minor_unit_micros()


@pytest.fixture
def payer(install):
    """The admin of a prepaid tenant with no funds."""
    return install.add_tenant("acme", credit_micros=0)
