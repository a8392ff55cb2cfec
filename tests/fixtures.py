"""Fixtures for tests that run the server's code in this process, through its REST API."""

import pytest
from django.db import close_old_connections, connection

from gpuaas.common import clock as server_clock
from tests.rigs.cloud import Clock, Cloud


@pytest.fixture(scope="session")
def django_db_setup(django_db_setup, django_db_blocker):
    """Tests that commit are cleaned up after with TRUNCATE, which the ledger and the audit log would refuse."""
    with django_db_blocker.unblock(), connection.cursor() as cursor:
        cursor.execute("ALTER TABLE billing_transfer DISABLE TRIGGER ledger_never_emptied")
        cursor.execute("ALTER TABLE billing_document DISABLE TRIGGER documents_never_emptied")
        cursor.execute("ALTER TABLE tenants_auditentry DISABLE TRIGGER audit_never_emptied")


@pytest.fixture
def clock(monkeypatch):
    """Stands still until it is advanced."""
    held = Clock()
    monkeypatch.setattr(server_clock, "source", held.time_ns)
    return held


@pytest.fixture
def cloud(db, clock):
    """An install with an operator and nothing else. Whatever the test does, the audit must pass after it."""
    yield (cloud := Cloud(clock))
    cloud.assert_audit_passes()


@pytest.fixture
def committing_cloud(transactional_db, clock, monkeypatch):
    """The same, for tests with threads or sockets, which must see each other's commits."""
    # Channels' test client would keep each thread's connection out of the pool for good.
    monkeypatch.setattr("channels.testing.application.no_op", close_old_connections)
    yield (cloud := Cloud(clock))
    cloud.assert_audit_passes()


@pytest.fixture
def node(cloud):
    return cloud.add_node()


@pytest.fixture
def acme(cloud, node):
    """The admin of a funded tenant with a limit of 8, in a cloud with one node of 8 GPUs."""
    return cloud.add_tenant("acme")
