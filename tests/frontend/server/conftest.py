import pytest
from django.test import Client


@pytest.fixture
def browser_of():
    """Signs in the person behind an API key."""

    def browser_of(api):
        client = Client()
        client.force_login(api.user)
        return client

    return browser_of
