"""The script that sets up a rented machine. Every program that it can find is a stub that only notes its arguments."""

import re
import shutil
import subprocess
from dataclasses import replace

import pytest

from gpuaas.agent.options import parse_options
from provisioning.clouds.providers.aws.user_data import METADATA_URL, user_data
from provisioning.clouds.providers.base import LaunchOrder

SERVER = "http://127.0.0.1:1"
ORDER = LaunchOrder("rent_1", "g6.xlarge", "us-east-1", "us-east-1a", True, None, "join-token", 900)
_PROGRAMS = ["shutdown", "systemctl", "apt-get", "python3", "nvidia-ctk", "curl", "sleep"]
_STUB = """#!/bin/sh
printf '%s\\037' "${{0##*/}}" "$@" >> {folder}/calls
printf '\\036' >> {folder}/calls
[ "${{0##*/}}" != "$FAILING" ]
"""


def run_stubbed(folder, order, failing=""):
    """Its exit code, and each call as a list of words."""
    script = user_data(order, server=SERVER, disk_gib=200).replace(METADATA_URL, f"{SERVER}/metadata")
    script = re.sub(r"/(etc|var)/", rf"{folder}/\1/", script.removeprefix("#!/bin/bash"))
    assert not re.search(r"/s?bin/|PATH", script)  # which would get past the stubs
    for name in _PROGRAMS:
        (folder / name).write_text(_STUB.format(folder=folder))
        (folder / name).chmod(0o700)
    command = [shutil.which("bash"), "--restricted", "--norc", "--noprofile", "-c", script]
    env = {"PATH": str(folder), "FAILING": failing}
    result = subprocess.run(command, env=env, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, timeout=60)
    assert b"not found" not in result.stderr
    calls = (folder / "calls").read_text().split("\036")[:-1]
    return result.returncode, [call.split("\037")[:-1] for call in calls]


@pytest.mark.parametrize("spot", [True, False])
def test_it_calls_off_the_power_off_only_once_the_agent_is_installed(tmp_path, spot):
    code, calls = run_stubbed(tmp_path, replace(ORDER, spot=spot))
    assert (code, calls[0], calls[-2][:2], calls[-1]) == (
        0,
        ["shutdown", "-P", "+20"],
        ["python3", "-"],
        ["shutdown", "-c"],
    )
    options = parse_options([f"--state-dir={tmp_path}", *calls[-2][2:]])
    assert (options.server, options.token, options.disk_gib) == (SERVER, "join-token", 200)
    assert (options.shutdown_after_s, options.shutdown_command) == (900, ["shutdown", "-P", "now"])
    assert options.spot_notices == (f"{SERVER}/metadata" if spot else None)


@pytest.mark.parametrize("failing", ["apt-get", "nvidia-ctk", "curl", "python3"])
def test_a_step_that_keeps_failing_ends_the_machine(tmp_path, failing):
    code, calls = run_stubbed(tmp_path, ORDER, failing)
    assert (code, calls[-1], calls.count(["sleep", "20"])) == (1, ["shutdown", "-P", "now"], 30)
    assert ["shutdown", "-c"] not in calls
