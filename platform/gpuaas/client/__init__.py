"""The Python SDK. Its replies are the types of `gpuaas.protocol`."""

from gpuaas.client.client import Client
from gpuaas.client.errors import (
    Ambiguous,
    ApiError,
    ClientError,
    Conflict,
    Forbidden,
    Invalid,
    NotConfigured,
    NotFound,
    PackingFailed,
    Unauthenticated,
    Unfunded,
    Unreachable,
    WaitTimedOut,
)
from gpuaas.client.logs import Output
from gpuaas.protocol.spec import RetryPolicy, WorkloadSpec
from gpuaas.protocol.workloads import State, Workload, WorkloadChange

__all__ = [
    "Ambiguous",
    "ApiError",
    "Client",
    "ClientError",
    "Conflict",
    "Forbidden",
    "Invalid",
    "NotConfigured",
    "NotFound",
    "Output",
    "PackingFailed",
    "RetryPolicy",
    "State",
    "Unauthenticated",
    "Unfunded",
    "Unreachable",
    "WaitTimedOut",
    "Workload",
    "WorkloadChange",
    "WorkloadSpec",
]
