"""Ports for runs that all share one machine's loopback."""

import socket

from gpuaas.agent.training import training_variables
from gpuaas.protocol.node import Assignment

_LOOPBACK = "127.0.0.1"
# The ranks of a run have to agree without talking. These lie below the ports that the kernel and `gpuaas up` pick.
_BLOCKS = range(10_000, 14_900, 32)


def loopback_variables(assignment: Assignment) -> dict[str, str]:
    if gang := assignment.gang:
        first = _BLOCKS[gang.network % len(_BLOCKS)]
        ports = list(range(first, first + 1 + len(gang.node_addresses)))
    else:
        with socket.create_server((_LOOPBACK, 0)) as master, socket.create_server((_LOOPBACK, 0)) as worker:
            ports = [master.getsockname()[1], worker.getsockname()[1]]
    return training_variables(assignment, [(_LOOPBACK, port) for port in ports[1:]], ports[0], "lo")
