"""Being in charge of a data folder's processes, from recovery after a crash to leaving none behind."""

from collections.abc import Iterator
from contextlib import contextmanager

from gpuaas.server.launcher import environment, lineage, pid_files
from gpuaas.server.launcher.data_folder import DataFolder
from gpuaas.server.launcher.stop_signals import StopSignals
from gpuaas.server.launcher.supervisor import Supervisor


@contextmanager
def custody(folder: DataFolder, signals: StopSignals) -> Iterator[Supervisor]:
    """Enter it with the folder locked."""
    environment.withdraw(folder)
    pid_files.end_leftovers(folder.run_dir)
    lineage.adopt_orphans()
    supervisor = Supervisor(folder.run_dir)
    try:
        yield supervisor
    finally:
        signals.disarm()
        try:
            environment.withdraw(folder)
            supervisor.stop()
        finally:
            lineage.kill_descendants()
