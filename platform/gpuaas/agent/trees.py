"""Removing what a workload has left."""

import os
from contextlib import suppress
from pathlib import Path

from gpuaas.agent.errors import AgentError
from gpuaas.agent.programs import run_program


def remove_tree(path: Path) -> None:
    """A workload may leave folders that are read-only, or too deep for `shutil.rmtree`."""
    if os.geteuid() != 0 and path.is_dir() and not path.is_symlink():
        with suppress(AgentError):
            run_program("chmod", "-R", "u+rwX", path)
    run_program("rm", "-rf", path)
