import pytest

from tests.frontend.server.conftest import browser_of  # noqa: F401
from tests.rigs.aws import aws  # noqa: F401
from tests.rigs.renting import Renting


@pytest.fixture
def renting(cloud, aws):  # noqa: F811
    """An empty fleet, an AWS account, and reactive scaling, whose every step can be foretold."""
    return Renting(cloud, aws)


@pytest.fixture
def acme(cloud):
    return cloud.add_tenant("acme")
