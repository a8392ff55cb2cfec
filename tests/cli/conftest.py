from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from gpuaas.cli import ssh_names
from gpuaas.cli.main import app
from tests.client.scripted import scripted_server


@pytest.fixture
def home(monkeypatch, tmp_path):
    (home := tmp_path / "my home").joinpath(".ssh").mkdir(parents=True)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    monkeypatch.setattr(ssh_names, "SYSTEM_FOLDER", tmp_path / "etc")
    monkeypatch.chdir(home)
    return home


@pytest.fixture
def server(home, monkeypatch):
    with scripted_server() as server:
        monkeypatch.setenv("GPUAAS_URL", server.url)
        monkeypatch.setenv("GPUAAS_API_KEY", "key")
        yield server


@pytest.fixture
def gpuaas(home):
    """The command, in this process."""

    def run(*arguments, stdin=None):
        result = CliRunner().invoke(app, arguments, input=stdin, catch_exceptions=False, color=True)
        return SimpleNamespace(status=result.exit_code, out=result.stdout, err=result.stderr)

    return run
