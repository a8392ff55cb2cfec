"""`gpuaas up` without --demo."""

import json
import os
import signal
import subprocess

import httpx
import psutil
import psycopg
import pytest
from cryptography.fernet import Fernet

from gpuaas.server.launcher.conda import cache_dir
from tests.rigs.processes import family, survivors
from tests.rigs.stack import GPUAAS, Stack


@pytest.fixture
def as_ordinary_user():
    """Root's Python is often closed to other accounts, so root gives up its id and capabilities in a namespace."""
    if os.geteuid() != 0:
        return ()
    prefix = ("unshare", "--map-user=65534", "--map-group=65534")  # nobody: initdb wants an id with a name
    if subprocess.run(["env", *prefix, "true"], capture_output=True).returncode != 0:
        pytest.skip("needs user namespaces, or to be run by an ordinary user")
    return prefix


def row_counts(database_url, *tables):
    with psycopg.connect(database_url) as connection:
        return [connection.execute(f"SELECT count(*) FROM {table}").fetchone()[0] for table in tables]


def test_an_ordinary_user_interrupts_the_first_start_then_gets_an_empty_install(as_ordinary_user):
    env = {"GPUAAS_CACHE_DIR": str(cache_dir()), "GPUAAS_DEMO": "1"}  # a stray variable must not make it a demo
    stack = Stack(demo=False, env=env, gpuaas=(*as_ordinary_user, *GPUAAS))
    try:
        for child in ("initdb", "prepare"):
            stack.start(wait=False)
            stack.wait_for(lambda child=child: stack.pid(child), f"{child} to start")
            processes = family(stack)
            assert stack.stop() == 0
            assert not survivors(processes)
            assert "Traceback" not in stack.output

        stack.start()
        assert stack.names == ["beat", "courier", "gateway", "postgres", "redis", "web", "worker"]
        assert not (stack.data_dir / "demo.json").exists()
        assert "one-time link" in stack.output
        assert "password" in httpx.get(stack.link, follow_redirects=True, trust_env=False).text
        database_url = psutil.Process(stack.pid("web")).environ()["GPUAAS_DATABASE_URL"]
        assert row_counts(database_url, "tenants_user", "tenants_tenant", "fleet_node") == [0, 0, 0]

        processes = family(stack)
        assert stack.stop(signal.SIGTERM) == 0
        assert not survivors(processes)
    finally:
        stack.close()


def test_configured_stores_and_keys_win_and_are_missed_when_unset(fresh_stores):
    keys = {"GPUAAS_SECRET_KEY": "k" * 50, "GPUAAS_ENCRYPTION_KEY": Fernet.generate_key().decode()}
    with Stack(demo=False, env={**fresh_stores, **keys}) as stack:
        assert stack.names == ["beat", "courier", "gateway", "web", "worker"]
        assert keys.items() <= psutil.Process(stack.pid("web")).environ().items()
        assert row_counts(fresh_stores["GPUAAS_DATABASE_URL"], "django_migrations") > [0]
        stored = json.loads((stack.data_dir / "secrets.json").read_text())
        assert (stored["secret_key"], stored["encryption_key"]) == (None, None)
        stack.stop()

        for variable in ("GPUAAS_DATABASE_URL", "GPUAAS_ENCRYPTION_KEY"):
            del stack.env[variable]
            audit = stack.audit()
            assert audit.returncode == 2
            assert f"{variable} is not set" in audit.stderr
