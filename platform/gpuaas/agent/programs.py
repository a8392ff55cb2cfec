"""Running the machine's own programs."""

import os
import shutil
import subprocess
from pathlib import Path

from gpuaas.agent.errors import AgentError


def find_program(name: str) -> str | None:
    return shutil.which(name, path=f"{os.environ.get('PATH', os.defpath)}:/usr/sbin:/sbin")


def run_program(name: str, *arguments: str | Path, stdin: str = "") -> str:
    program = find_program(name)
    if program is None:
        raise AgentError(f"{name} is not installed on the node.")
    result = subprocess.run([program, *arguments], input=stdin, capture_output=True, text=True, errors="replace")
    if result.returncode != 0:
        raise AgentError(f"{name} failed on the node: {' '.join(result.stderr.split())[:300]}")
    return result.stdout
