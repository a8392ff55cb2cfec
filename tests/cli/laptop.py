"""An engineer's machine: a home folder of its own, and a terminal with someone at it."""

import errno
import os
import pty
import re
import select
import shutil
import subprocess
import sys
from pathlib import Path

from tests.rigs.stack import user_environment

_PATIENCE_S = 300
# OpenSSH finds its home in the password file. This keeps it to ours, and from looking up a host that has no entry.
_SSH = """#!/bin/sh
set -- -F "$HOME/.ssh/config" -oIdentityAgent=none -oBatchMode=yes "$@"
{real} -G "$@" 2>/dev/null | grep -Eqx 'hostname (127.0.0.1|localhost)' || {{ echo "No entry: $*" >&2; exit 255; }}
exec {real} "$@"
"""
_SCP = '#!/bin/sh\nexec {real} -S "$HOME/bin/ssh" "$@"\n'  # it does not look for ssh on the PATH


class Laptop:
    def __init__(self, home):
        self.home = home
        for folder in (".ssh", "bin", "work"):
            (home / folder).mkdir()
        for name, script in (("ssh", _SSH), ("scp", _SCP)):
            (home / "bin" / name).write_text(script.format(real=shutil.which(name)))
            (home / "bin" / name).chmod(0o755)
        path = f"{home}/bin:{Path(sys.executable).parent}:{os.environ['PATH']}"
        self.env = user_environment({"HOME": str(home), "PATH": path, "TERM": "xterm", "COLUMNS": "200"})
        for name in ("XDG_CONFIG_HOME", "DISPLAY", "WAYLAND_DISPLAY", "BROWSER"):
            self.env.pop(name, None)

    def start(self, *command):
        """With no terminal."""
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(command, cwd=self.home / "work", env=self.env, text=True, **pipes)

    def run(self, *command):
        process = self.start(*command)
        out, err = process.communicate(timeout=_PATIENCE_S)
        return subprocess.CompletedProcess(command, process.returncode, out, err)

    def type(self, script, answers):
        """Runs it on a terminal, and types the answer whenever a pattern shows. Gives its status, and the screen."""
        ours, theirs = pty.openpty()
        # A test run in the background has inherited an ignored SIGINT, and Ctrl-C would do nothing.
        command = ["env", "--default-signal=INT", "setsid", "--ctty", "--wait", "bash", "-ec", script]
        shell = subprocess.Popen(command, cwd=self.home, env=self.env, stdin=theirs, stdout=theirs, stderr=theirs)
        os.close(theirs)
        screen, answered = b"", 0
        try:
            while data := _read(ours, screen):
                screen += data
                for pattern, answer in answers.items():
                    if re.search(pattern.encode(), screen[answered:]):
                        os.write(ours, answer.encode())
                        answered = len(screen)
        finally:
            os.close(ours)  # which hangs up on whatever is left
        return shell.wait(_PATIENCE_S), re.sub(r"\x1b\[[0-9;?]*\w|\r", "", screen.decode())


def _read(terminal, screen):
    assert select.select([terminal], [], [], _PATIENCE_S)[0], f"It went quiet after:\n{screen.decode()}"
    try:
        return os.read(terminal, 1 << 16)
    except OSError as error:
        if error.errno != errno.EIO:
            raise
        return b""
