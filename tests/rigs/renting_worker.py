"""A worker that can be killed: each task of `provisioning.clouds` runs in a process of its own, on the held clock.

The processes are forked from one that has loaded Django and the SDK, since loading them takes seconds.
"""

import json
import os
import signal
import subprocess
import sys
import threading
import traceback
from pathlib import Path

import django

from gpuaas.common import clock


class Worker:
    def __init__(self, database_url):
        self._parent = subprocess.Popen(
            [sys.executable, "-m", "tests.rigs.renting_worker"],
            env={**os.environ, "GPUAAS_DATABASE_URL": database_url},
            cwd=Path(__file__).parents[2],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self._pid, self._began = None, threading.Event()
        self.deaths = 0

    def run(self, task, argument):
        """Returns when the task has ended, or has been killed."""
        print(json.dumps([task.__name__, argument, clock.source()]), file=self._parent.stdin, flush=True)
        self._pid = int(self._parent.stdout.readline())
        self._began.set()
        status = int(self._parent.stdout.readline())
        self._began.clear()
        assert status in (0, -signal.SIGKILL), f"{task.name} failed"
        self.deaths += status != 0

    def kill(self):
        """From another thread, while a task runs."""
        self._began.wait()
        os.kill(self._pid, signal.SIGKILL)

    def close(self):
        self._parent.communicate()


def _serve():
    django.setup()
    from gpuaas.protocol.clouds import AwsKeys, AwsSettings
    from provisioning.clouds import tasks
    from provisioning.clouds.providers.aws.provider import Clients
    from tests.rigs.aws import KEYS, REGION

    clients = Clients(AwsSettings(regions=[REGION]), AwsKeys(**KEYS), attempts=1)
    clients.ec2(REGION).get_paginator("describe_instances")
    clients.ssm(REGION)
    for line in sys.stdin:
        name, argument, now_ns = json.loads(line)
        if (pid := os.fork()) == 0:
            _work(getattr(tasks, name), argument, now_ns)
        _tell(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))


def _work(task, argument, now_ns):
    clock.source = lambda: now_ns
    _tell(os.getpid())
    try:
        task(argument)
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def _tell(number):
    os.write(sys.stdout.fileno(), b"%d\n" % number)


if __name__ == "__main__":
    _serve()
