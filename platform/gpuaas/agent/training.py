"""The variables by which training frameworks find a run's ranks."""

import json
from collections.abc import Sequence

from gpuaas.protocol.node import Assignment


def training_variables(
    assignment: Assignment, workers: Sequence[tuple[str, int]], master_port: int, interface: str
) -> dict[str, str]:
    """`workers` has each rank's address, with a port for TensorFlow. The workload's own variables go on top."""
    index = assignment.gang.rank_index if assignment.gang else 0
    own = assignment.env
    master = {
        "MASTER_ADDR": own.get("MASTER_ADDR", workers[0][0]),
        "MASTER_PORT": own.get("MASTER_PORT", str(master_port)),
    }
    cluster = {"worker": [f"{address}:{port}" for address, port in workers]}
    return {
        **master,
        **{f"PET_{name}": value for name, value in master.items()},  # torchrun reads each of its flags from one
        "PET_NNODES": str(len(workers)),
        "PET_NODE_RANK": str(index),
        "PET_NPROC_PER_NODE": str(max(1, len(assignment.gpu_uuids))),
        "TF_CONFIG": json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}}),
        **({"NCCL_SOCKET_IFNAME": interface, "GLOO_SOCKET_IFNAME": interface} if assignment.gang else {}),
    }
