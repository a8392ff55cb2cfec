"""Running the machine's own programs."""

import os
import shutil
import signal
import subprocess
import threading
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from gpuaas.agent.errors import AgentError

MPS_CONTROL = "nvidia-cuda-mps-control"


def find_program(name: str) -> str | None:
    return shutil.which(name, path=f"{os.environ.get('PATH', os.defpath)}:/usr/sbin:/sbin")


def require_program(name: str) -> str:
    if (program := find_program(name)) is None:
        raise AgentError(f"{name} is not installed on the node.")
    return program


def run_program(
    name: str,
    *arguments: str | Path,
    stdin: str = "",
    env: Mapping[str, str] | None = None,
    timeout_s: float | None = None,
    harmless_codes: Collection[int] = (),
) -> str:
    command, pipe = [require_program(name), *arguments], subprocess.PIPE
    child = subprocess.Popen(
        command,
        stdin=pipe,
        stdout=pipe,
        stderr=pipe,
        env=env and {**os.environ, **env},
        errors="replace",
        start_new_session=True,
    )
    try:
        output, complaint = child.communicate(stdin, timeout_s)
    except subprocess.TimeoutExpired:
        with suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)  # with its helpers, such as mount.nfs
        threading.Thread(target=child.communicate, daemon=True).start()  # one that is stuck in the kernel dies later
        raise AgentError(f"{name} did not finish within {timeout_s} s on the node.") from None
    if child.returncode not in (0, *harmless_codes):
        raise AgentError(f"{name} failed on the node: {' '.join(complaint.split())[:300]}")
    return output
