"""The door that goes with each runtime."""

from collections.abc import Callable

from gpuaas.agent.access.door import Door
from gpuaas.agent.access.process_door import ProcessDoor
from gpuaas.agent.options import Options
from gpuaas.agent.rank import Rank
from gpuaas.agent.runtime import Runtime


def doors_for(options: Options, runtime: Runtime) -> Callable[[Rank], Door]:
    if options.runtime == "process":
        return lambda rank: ProcessDoor(rank, runtime.workspace(rank.record.workload_id))
    # The engine's library is slow to load.
    from gpuaas.agent.access.container_door import ContainerDoor
    from gpuaas.agent.container import labels
    from gpuaas.agent.container.engine import Engine

    engine, owner = Engine(options.engine), labels.owner_of(options.state_dir)
    return lambda rank: ContainerDoor(engine, labels.container_name(owner, rank.record.rank_id))
