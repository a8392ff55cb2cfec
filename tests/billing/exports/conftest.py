import pytest

from tests.billing.exports.story import tell


@pytest.fixture
def story(cloud):
    return tell(cloud)
