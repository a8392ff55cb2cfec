"""Arguments: the first folder, the descriptor of the process to become (or nothing), and `sftp` or `scp FLAGS PATH`."""

import os
import sys
from contextlib import suppress

from gpuaas.agent.access.files import scp, sftp
from gpuaas.agent.access.files.confinement import confine


def main(folder: str, process_fd: str, protocol: str, *arguments: str) -> int:
    try:
        if process_fd:
            confine(int(process_fd))
        os.umask(0o022)
        os.chdir(folder)
    except OSError as error:
        sys.stderr.write(f"gpuaas: Cannot reach the workload's files: {error.strerror}.\n")
        return 1
    with suppress(EOFError, BrokenPipeError):
        if protocol == "scp":
            return scp.serve(sys.stdin.buffer, sys.stdout.buffer, *arguments)
        return sftp.serve(sys.stdin.buffer, sys.stdout.buffer)
    return 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
