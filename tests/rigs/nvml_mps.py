"""Stands in for `nvidia-cuda-mps-control`. Its one server only sleeps, and outlives a daemon that is killed.

It writes its card's UUID to /dev/shm/cuda.shm, and the last value of each setting to a file in its pipe folder.
"""

import os
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

SETTING = re.compile(
    r"(set_default_device_pinned_mem_limit|set_device_pinned_mem_limit \d+) 0 \d+[MG]"
    r"|(set_default_active_thread_percentage|set_active_thread_percentage \d+) \d+"
)


def serve(pipes):
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(str(pipes / "control"))
    listener.listen()
    Path("/dev/shm/cuda.shm").write_text(os.environ["CUDA_VISIBLE_DEVICES"])
    server = subprocess.Popen(["sleep", "600"])
    (pipes / "server.pid").write_text(str(server.pid))
    if pid := os.fork():
        (pipes / "nvidia-cuda-mps-control.pid").write_text(str(pid))
        return
    while True:
        with listener.accept()[0] as connection:
            command = connection.recv(4096).decode().strip()
            if command == "quit":
                os.kill(server.pid, signal.SIGTERM)
                return
            if command == "get_server_list":
                connection.sendall(f"{server.pid}\n".encode())
            elif SETTING.fullmatch(command):
                (pipes / command.split()[0]).write_text(command.split()[-1])
            else:
                connection.sendall(b"Invalid command\n")


def tell(pipes):
    with socket.socket(socket.AF_UNIX) as connection:
        if connection.connect_ex(str(pipes / "control")):
            sys.exit("Cannot find MPS control daemon process")
        connection.sendall(sys.stdin.buffer.read())
        sys.stdout.buffer.write(connection.recv(4096))


if __name__ == "__main__":
    if Path(os.environ["STUB_NVML_DIR"], "fail-nvidia-cuda-mps-control").exists():
        sys.exit("An instance of this daemon is already running")
    {("-d",): serve, (): tell}[tuple(sys.argv[1:])](Path(os.environ["CUDA_MPS_PIPE_DIRECTORY"]))
