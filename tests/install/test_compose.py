"""docker-compose.yml with no Docker Engine: Compose validates it, and its commands run as plain processes."""

import json
import os
import shutil
import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import pytest

from gpuaas.server.launcher import conda
from gpuaas.server.launcher.ports import free_port
from gpuaas.server.launcher.postgres_binaries import find_bin_dir
from tests.rigs.stack import GPUAAS, user_environment

COMPOSE_FILE = Path(__file__).parents[2] / "docker-compose.yml"
SETTINGS = {"GPUAAS_CURRENCY": "EUR", "GPUAAS_LOGS_KEPT_DAYS": "7", "GPUAAS_WEBHOOK_ALLOWED_NETWORKS": "127.0.0.0/8"}
LASTING = ("web", "worker", "courier", "beat", "gateway")
PASSWORDS = "POSTGRES_PASSWORD=first-secret\nREDIS_PASSWORD=second-secret\n"


def compose_config(folder, dot_env):
    """On a copy, so that the checkout's own .env is not read."""
    bin_dir = conda.fetch("docker-compose", "docker-compose", alternative="deselect these tests")
    shutil.copy(COMPOSE_FILE, folder)
    (folder / ".env").write_text(dot_env)
    argv = [bin_dir / "docker-compose", "config", "--format", "json"]
    return subprocess.run(argv, cwd=folder, env={"HOME": str(folder)}, capture_output=True, text=True)


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    result = compose_config(
        tmp_path_factory.mktemp("compose"), PASSWORDS + "".join(f"{n}={v}\n" for n, v in SETTINGS.items())
    )
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def health_check(service):
    kind, *argv = service["healthcheck"]["test"]
    assert kind == "CMD"
    return argv


def passes(argv, env):
    return subprocess.run(argv, env=env, capture_output=True, timeout=120).returncode == 0


def wait_until_passes(argv, env):
    deadline = time.monotonic() + 120
    while not passes(argv, env):
        assert time.monotonic() < deadline, f"{argv} never passed"
        time.sleep(0.5)


@contextmanager
def running(argv, env, folder):
    with subprocess.Popen(argv, env=env, cwd=folder) as process:
        try:
            yield
        finally:
            process.terminate()


def test_there_is_no_default_password(tmp_path):
    result = compose_config(tmp_path, "")
    assert result.returncode != 0
    assert "PASSWORD is missing a value" in result.stderr


def test_every_lasting_service_has_a_health_check_and_only_loopback_is_published(config):
    services = config["services"]
    assert {name for name in services if "healthcheck" in services[name]} == services.keys() - {"migrate"}
    assert {name: [port["host_ip"] for port in s["ports"]] for name, s in services.items() if "ports" in s} == {
        "web": ["127.0.0.1"],
        "gateway": ["127.0.0.1", "127.0.0.1"],
    }
    for name in LASTING:
        assert services[name]["depends_on"]["migrate"]["condition"] == "service_completed_successfully"
        assert SETTINGS.items() <= services[name]["environment"].items()


def test_the_postgres_health_check(config, postgres):
    env = {"PATH": str(find_bin_dir(None, None))}
    check = health_check(config["services"]["postgres"])
    assert passes(check, {**env, "PGPORT": str(postgres.port)})
    assert not passes(check, {**env, "PGPORT": str(free_port())})


def test_the_redis_command_requires_the_password_that_its_health_check_has(config, tmp_path):
    service, port = config["services"]["redis"], str(free_port())
    env = {"PATH": str(conda.fetch("valkey", "valkey-server", alternative="deselect this test"))}
    (tmp_path / "valkey.conf").write_text(config["configs"]["valkey"]["content"])
    command = [word.replace("/etc/", f"{tmp_path}/") for word in service["command"]]
    client, *check = health_check(service)
    with running([*command, "--bind", "127.0.0.1", "--port", port], env, tmp_path):
        wait_until_passes([client, "-p", port, *check], {**env, **service["environment"]})
        assert not passes([client, "-p", port, *check], env)


def test_the_gpuaas_commands_migrate_serve_and_report_their_health(config, fresh_stores, tmp_path):
    services, port = config["services"], str(free_port())
    url = f"http://127.0.0.1:{port}"
    env = user_environment(
        {
            **services["web"]["environment"],
            **fresh_stores,
            "GPUAAS_DATA_DIR": str(tmp_path),
            "GPUAAS_PUBLIC_URL": url,
            "GPUAAS_WEB_URL": url,
            "GPUAAS_SSH_PORT": str(free_port()),
            "GPUAAS_GATEWAY_PORT": str(free_port()),
            "PATH": f"{Path(GPUAAS[0]).parent}{os.pathsep}{os.environ['PATH']}",
        }
    )

    def here(argv):
        return [{"0.0.0.0": "127.0.0.1", "8000": port}.get(word, word) for word in argv]

    printed = subprocess.check_output(services["migrate"]["command"], env=env, text=True)
    link = next(word for word in printed.split() if word.startswith(url))
    checks = [here(health_check(services[name])) for name in LASTING]
    assert [passes(check, env) for check in checks] == [False] * len(LASTING)

    with ExitStack() as processes:
        for name in LASTING:
            processes.enter_context(running(here(services[name]["command"]), env, tmp_path))
        for check in checks:
            wait_until_passes(check, env)
        assert httpx.get(link, follow_redirects=True, trust_env=False).status_code == 200
        assert passes(["gpuaas", "audit"], env)
