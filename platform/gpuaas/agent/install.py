"""Installs the gpuaas agent on this machine and joins it to a server. Running it again upgrades the agent.

    curl -fsSL URL/agent/v1/install.py | sudo python3 - --server URL --token TOKEN

Flags that are not listed here go to the agent, and are kept for a later run that gives none.
"""

# This file runs alone, on whatever Python the node has: it imports only the standard library.
from __future__ import annotations

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Sequence
from pathlib import Path
from urllib.request import urlopen

WHEEL_PATH = "/agent/v1/agent.whl"
OLDEST_PYTHON = (3, 10)
SERVICE = "gpuaas-agent.service"
UNIT_DIR = Path("/etc/systemd/system")


def main(argv: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(
        "install.py", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("--server", required=True, metavar="URL")
    parser.add_argument("--token", help="needed only the first time")
    parser.add_argument("--prefix", type=Path, default=Path("/var/lib/gpuaas-agent"), metavar="DIR")
    parser.add_argument("--foreground", action="store_true", help="run the agent here and install no service")
    parser.add_argument("--check", action="store_true", help="stop after checking the machine")
    options, flags = parser.parse_known_args(argv)
    if sys.version_info < OLDEST_PYTHON:
        sys.exit("The agent needs Python 3.10 or later. Install it, and name it in the command in place of python3.")
    prefix, server = options.prefix.resolve(), options.server.rstrip("/")
    try:
        prefix.mkdir(mode=0o700, parents=True, exist_ok=True)
        os.chdir(prefix)
    except OSError as error:
        sys.exit(f"Cannot use {prefix}: {error.strerror}. Run this with sudo, or choose a folder with --prefix.")

    python = install_agent(prefix / "venv", server)
    saved_flags = prefix / "flags.json"
    if not flags and saved_flags.exists():
        flags = json.loads(saved_flags.read_text())
    agent = [str(python), "-m", "gpuaas.agent", "--state-dir", str(prefix / "state"), "--server", server, *flags]
    say("Checking this machine.")
    run([*agent, "--check"], "Fix the errors above, then run the same command again.")
    if options.check:
        return
    token = {"GPUAAS_JOIN_TOKEN": options.token} if options.token else {}
    run([*agent, "--join-only"], "This machine has not joined.", token)
    saved_flags.write_text(json.dumps(flags))
    if options.foreground or not Path("/run/systemd/system").is_dir():
        say("Running the agent in the foreground. Ctrl-C ends it and leaves workloads running.")
        os.execv(python, agent)
    install_service(agent, prefix)


def install_agent(venv: Path, server: str) -> Path:
    python = venv / "bin/python"
    with tempfile.TemporaryDirectory() as folder:
        wheel = download_wheel(server, Path(folder))
        if not (python.exists() and (venv / "bin/pip").exists()):
            say(f"Making a Python environment in {venv}.")
            run([sys.executable, "-m", "venv", str(venv)], "On Debian and Ubuntu, first run: apt install python3-venv")
        say("Installing the agent.")
        pip = [str(python), "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
        failure = (
            "pip could not install the agent. Without internet, point PIP_INDEX_URL or PIP_FIND_LINKS at a mirror."
        )
        run([*pip, str(wheel)], failure)
        # A server built from a later commit may carry the same version number.
        run([*pip, "--force-reinstall", "--no-deps", str(wheel)], failure)
    return python


def download_wheel(server: str, folder: Path) -> Path:
    """pip wants the version in the file's name, and only the file knows it."""
    download = folder / "download"
    try:
        with urlopen(server + WHEEL_PATH, timeout=60) as response, download.open("wb") as file:
            shutil.copyfileobj(response, file)
        with zipfile.ZipFile(download) as archive:
            info = Path(archive.namelist()[-1]).parent
    except (OSError, ValueError, zipfile.BadZipFile) as error:
        sys.exit(f"Cannot download the agent from {server}: {error}. Check --server.")
    return download.rename(folder / f"{info.stem}-py3-none-any.whl")


def unit_text(agent: Sequence[str], prefix: Path) -> str:
    def quoted(argument: str) -> str:
        return json.dumps(argument, ensure_ascii=False).replace("%", "%%").replace("$", "$$")

    return f"""\
[Unit]
Description=gpuaas node agent
Wants=network-online.target
After=network-online.target docker.service podman.socket nvidia-cdi-refresh.service
RequiresMountsFor={quoted(str(prefix))}
StartLimitIntervalSec=0

[Service]
ExecStart={" ".join(map(quoted, agent))}
# The processes that watch workloads have to outlive a restart of the agent.
KillMode=process
OOMPolicy=continue
LimitNOFILE=65536
OOMScoreAdjust=-500
# A node that the operator has removed exits with 0, and stays down.
Restart=on-failure
RestartSec=2

[Install]
WantedBy=multi-user.target
"""


def install_service(agent: Sequence[str], prefix: Path) -> None:
    try:
        (UNIT_DIR / SERVICE).write_text(unit_text(agent, prefix))
    except OSError as error:
        sys.exit(f"Cannot install the service: {error.strerror}. Run this with sudo, or add --foreground.")
    for verb in (["daemon-reload"], ["enable", "--quiet", SERVICE], ["restart", SERVICE]):
        run(["systemctl", *verb], f"The service did not start. See: journalctl -u {SERVICE}")
    say(f"The agent is running. Follow it with: journalctl -fu {SERVICE}")


def run(command: Sequence[str], failure: str, env: dict[str, str] | None = None) -> None:
    if subprocess.run(command, env={**os.environ, **(env or {})}, stdin=subprocess.DEVNULL).returncode != 0:
        sys.exit(failure)


def say(text: str) -> None:
    sys.stderr.write(f"{text}\n")


if __name__ == "__main__":
    main(sys.argv[1:])
