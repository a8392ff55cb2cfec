"""`gpuaas manage` and `gpuaas audit`: one Django command on an install, running or not."""

import os
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from typing import NoReturn

from gpuaas.server.launcher import environment, roles
from gpuaas.server.launcher.credentials import load_credentials
from gpuaas.server.launcher.custody import custody
from gpuaas.server.launcher.data_folder import DataFolder
from gpuaas.server.launcher.errors import LaunchError
from gpuaas.server.launcher.stop_signals import StopRequested, StopSignals
from gpuaas.server.launcher.stores import both_configured, start_stores

# How long to wait for a launcher that is starting or stopping, or for another command's stores.
_LOCK_TIMEOUT_S = 120


def run_django_command(folder: DataFolder, args: Sequence[str]) -> int:
    """Returns the command's exit status, or becomes the command if there is no store to stop afterwards."""
    if folder.mode() is None:
        raise LaunchError(
            f"There is no gpuaas install in {folder.root}. Name its folder with --data-dir, "
            "or make one with `gpuaas up`."
        )
    folder.create()
    argv = roles.django_argv(*args)
    deadline = time.monotonic() + _LOCK_TIMEOUT_S
    while (lock := folder.try_lock()) is None:
        if settings := environment.published(folder):
            _become(argv, folder, settings)
        if time.monotonic() > deadline:
            raise folder.in_use()
        time.sleep(0.1)
    with lock:
        if both_configured():
            _become(argv, folder, {})  # the lock closes with the exec
        try:
            return _run_with_own_stores(argv, folder)
        except StopRequested as stop:
            return 128 + stop.signum


def _become(argv: list[str], folder: DataFolder, settings: Mapping[str, str]) -> NoReturn:
    os.execve(argv[0], argv, environment.server_environment(folder, load_credentials(folder), settings))


def _run_with_own_stores(argv: list[str], folder: DataFolder) -> int:
    credentials = load_credentials(folder)
    signals = StopSignals()
    with custody(folder, signals) as supervisor:
        env = environment.server_environment(folder, credentials, start_stores(folder, credentials, supervisor))
        command = subprocess.Popen(argv, env=env)
        # The terminal sends Ctrl-C to the command too, and a shell takes it as "drop this line".
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        status = command.wait()
    return status if status >= 0 else 128 - status
