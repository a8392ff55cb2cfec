"""The labels on the agent's containers and networks."""

OWNER = "gpuaas.owner"  # stands for the agent's state folder
TENANT = "gpuaas.tenant"
WORKLOAD = "gpuaas.workload"
NETWORK = "gpuaas.network"
DISK_MIB = "gpuaas.disk_mib"
OWN_DEVICES = "gpuaas.own_devices"
FOREIGN_DEVICES = "gpuaas.foreign_devices"
