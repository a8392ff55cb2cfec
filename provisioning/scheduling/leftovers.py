"""What a plan leaves waiting, and why."""

from gpuaas.scheduler import model as pure
from gpuaas.scheduler.decisions import Cause, Plan, Wait
from gpuaas.scheduler.snapshot import Snapshot
from provisioning.scheduling.snapshots import Scene


def assume_starts(scene: Scene, decided: Plan) -> dict[str, Wait]:
    """Moves the scene's snapshot on to after the plan's starts, and says why the rest waits."""
    snapshot = scene.snapshot
    for workload_id, node_ids in decided.starts.items():
        snapshot.occupy(
            pure.Run(snapshot.dequeue(workload_id), node_ids, scene.now_s, seats=decided.seats[workload_id])
        )
    return {each.id: _with_capacity(decided.wait_of(each), each, snapshot) for each in snapshot.waiting.values()}


def _with_capacity(wait: Wait, request: pure.Request, snapshot: Snapshot) -> Wait:
    """Nodes that are out of service also leave too little open to firm work, and then no guarantee is to blame."""
    in_service_milli = snapshot.books.capacity.get(request.shape.gpu_type, 0)
    if wait.cause == Cause.GUARANTEED_TO_OTHERS and in_service_milli < request.milli:
        return Wait(wait.cause, {**wait.figures, "in_service_milli": in_service_milli})
    return wait


def stored_form(wait: Wait) -> dict[str, object]:
    return {"cause": wait.cause, "figures": {name: int(figure) for name, figure in wait.figures.items()}}
