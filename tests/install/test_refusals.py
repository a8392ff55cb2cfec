"""Starts that cannot work end at once, with a message that says what to do."""

import socket
import subprocess
import sys

import pytest

from gpuaas import __version__
from gpuaas.server.launcher.ports import free_port
from tests.rigs.stack import GPUAAS, user_environment


def gpuaas(*args, **env):
    argv = [*GPUAAS, *map(str, args)]
    return subprocess.run(argv, env=user_environment(env), capture_output=True, text=True, timeout=120)


def refusal(*args, **env):
    result = gpuaas(*args, **env)
    assert result.returncode == 2, result.stderr
    assert "Traceback" not in result.stderr
    return result.stderr


def test_the_command_prints_its_version_and_imports_no_server_code():
    assert gpuaas("--version").stdout == f"gpuaas {__version__}\n"
    script = "import sys, gpuaas.cli.main; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {"django", "celery", "gpuaas.server"}.isdisjoint(imported)


def test_a_busy_port(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as other_program:
        port = other_program.getsockname()[1]
        message = refusal("up", "--demo", "--data-dir", tmp_path, "--port", port)
    assert f"Port {port} is already in use" in message
    assert not (tmp_path / "mode").exists()


@pytest.mark.parametrize(("stamp", "flags", "advice"), [("demo", [], "Add --demo"), ("real", ["--demo"], "Leave out")])
def test_a_folder_of_the_other_mode(tmp_path, stamp, flags, advice):
    (tmp_path / "mode").write_text(f"{stamp}\n")
    assert advice in refusal("up", *flags, "--data-dir", tmp_path, "--port", free_port())


def test_a_demo_beyond_loopback(tmp_path):
    (tmp_path / "file").touch()  # no use as a data folder, so nothing listens even if the guard fails
    assert "loopback only" in refusal("up", "--demo", "--host", "0.0.0.0", "--data-dir", tmp_path / "file")


def test_a_data_folder_that_is_a_file(tmp_path):
    (tmp_path / "file").touch()
    assert "--data-dir" in refusal("up", "--data-dir", tmp_path / "file")


def test_an_audit_of_a_folder_with_no_install(tmp_path):
    assert "no gpuaas install" in refusal("audit", "--data-dir", tmp_path / "typo")
    assert not (tmp_path / "typo").exists()


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("GPUAAS_DATABASE_URL", "sqlite:///hunter2"),
        ("GPUAAS_ENCRYPTION_KEY", "hunter2"),
        ("GPUAAS_PUBLIC_URL", "127.0.0.1/gpu"),
        ("GPUAAS_GATEWAY_URL", "https://*.example.com"),
        ("GPUAAS_SSH_PORT", "ssh"),
    ],
)
def test_a_bad_setting_is_named_and_a_secret_one_is_not_quoted(tmp_path, variable, value):
    message = refusal("up", "--data-dir", tmp_path, "--port", free_port(), **{variable: value})
    assert variable in message
    assert "hunter2" not in message
