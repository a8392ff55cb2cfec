import pytest

from tests.rigs import browser as rig
from tests.rigs.stack import Stack


@pytest.fixture(scope="package")
def browser():
    with rig.chromium() as chromium:
        yield chromium


@pytest.fixture(scope="package")
def stack(browser):
    with Stack(demo=True) as running:
        yield running


@pytest.fixture
def page(browser, stack):
    """The demo's visitor, signed in."""
    with rig.visitor(browser, stack.url) as page:
        rig.visit(page, stack.link)
        yield page


@pytest.fixture
def api(stack):
    """As the admin of the tenant `research`, whose workloads are terminated afterwards."""
    client = stack.client(stack.demo["tenants"]["research"])
    yield client
    for workload in client.get("workloads", params={"active": True}).json()["results"]:
        client.delete(f"workloads/{workload['id']}")


@pytest.fixture
def operator_api(stack):
    return stack.client(stack.demo["operator_key"])


@pytest.fixture
def launch(api):
    def launch(**spec):
        return api.post("workloads", json={"offer": "a100", "grace_s": 1, **spec}).raise_for_status().json()

    return launch
