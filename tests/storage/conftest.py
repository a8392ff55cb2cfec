import pytest

from tests.rigs.aws import aws  # noqa: F401
from tests.rigs.storage import add_node


@pytest.fixture
def node(cloud):
    """With 100 GiB for volumes."""
    return add_node(cloud)
