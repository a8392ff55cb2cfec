"""Starts an MPS control daemon with a /dev/shm of its own. It is run in a new mount namespace."""

import subprocess
import sys
from pathlib import Path

from gpuaas.agent.container import mounts
from gpuaas.agent.errors import AgentError
from gpuaas.agent.programs import MPS_CONTROL, require_program, run_program


def start(folder: Path, hidden: list[Path]) -> None:
    for point in sorted(mounts.points() - {folder}, reverse=True):
        if any(top in point.parents for top in hidden):
            mounts.unmount(point)
    run_program("mount", "--bind", folder / "shm", "/dev/shm")
    log = folder / "start.log"
    with log.open("wb") as file:  # a daemon could hold a pipe open for ever
        ended = subprocess.run([require_program(MPS_CONTROL), "-d"], stdin=subprocess.DEVNULL, stdout=file, stderr=file)
    if ended.returncode:
        raise AgentError(f"{MPS_CONTROL} did not start: {log.read_text(errors='replace')}")


if __name__ == "__main__":
    try:
        start(Path(sys.argv[1]), [Path(top) for top in sys.argv[2:]])
    except AgentError as error:
        sys.exit(str(error))
