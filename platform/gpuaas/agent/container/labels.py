"""The names and labels of the agent's containers and networks."""

import hashlib
from pathlib import Path

OWNER = "gpuaas.owner"  # stands for the agent's state folder
TENANT = "gpuaas.tenant"
WORKLOAD = "gpuaas.workload"
NETWORK = "gpuaas.network"
GANG = "gpuaas.gang"  # as JSON, on a rank that has peers
DISK_MIB = "gpuaas.disk_mib"
OWN_DEVICES = "gpuaas.own_devices"
FOREIGN_DEVICES = "gpuaas.foreign_devices"


def owner_of(state_dir: Path) -> str:
    return hashlib.sha256(bytes(state_dir)).hexdigest()[:8]


def container_name(owner: str, rank_id: str) -> str:
    return f"gpuaas-{owner}-{rank_id}"
