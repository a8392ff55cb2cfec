import pytest

from tests.rigs.books import open_shop


@pytest.fixture
def shop(cloud):
    """The cloud, on 1 March 2031, with a node of GPUs at one unit an hour."""
    open_shop(cloud)
    return cloud
