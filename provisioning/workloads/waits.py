"""Why a workload waits, in words. The scheduler stores only a cause and its figures."""

from gpuaas.scheduler.planning import Cause
from provisioning.workloads.models import Workload

_WORDING = {
    Cause.NO_FUNDS: "Waiting for funds: the balance is used up.",
    Cause.LIMIT: "Waiting for quota: it needs {needed}, and {used} of your limit of {limit} are in use.",
    Cause.GUARANTEED_TO_OTHERS: (
        "Waiting for GPUs: it needs {needed} and {open} are open to you. "
        "The other free ones are guaranteed to other tenants."
    ),
    Cause.NO_ROOM: "Waiting for room: it needs {gpus} × {gpu_type} on one node, and the emptiest has {most_free} free.",
    Cause.PINNED_NODE_FULL: (
        "Waiting for the node that has its files: it needs {gpus} × {gpu_type} there, and {most_free} are free."
    ),
    Cause.PINNED_NODE_CLOSED: "Waiting for the node that has its files, which is out of service.",
}
_SHORT_OF_OTHER = "Waiting for room: enough GPUs are free, but not the CPU, memory or disk that goes with them."


def explain_wait(workload: Workload) -> str:
    assert workload.wait
    cause, figures = workload.wait["cause"], workload.wait["figures"]
    if figures.get("most_free", 0) >= workload.gpus:
        return _SHORT_OF_OTHER
    words = {name.removesuffix("_milli"): _gpus(n) if name.endswith("_milli") else n for name, n in figures.items()}
    needed = _gpus(workload.total_gpu_milli)
    return _WORDING[cause].format(needed=needed, gpus=workload.gpus, gpu_type=workload.gpu_type_id, **words)


def _gpus(milli: int) -> str:
    return f"{milli / 1000:g}"
