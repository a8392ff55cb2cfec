"""Jobs that could run neither on the owned nodes nor on any that are offered."""

from gpuaas.simulator import screening
from gpuaas.simulator.cloud.scenario import CloudScenario
from gpuaas.simulator.scenario import Job

ONLY_SPOT = "it is not preemptible, and only spot nodes could hold it"


def refusals(scenario: CloudScenario) -> dict[str, str]:
    """The cause, by the id of each job."""
    at_home = screening.refusals(scenario.work)
    largest: dict[tuple[str | None, str], int] = {}
    for node in scenario.work.nodes:
        for gpu_type, gpus in node.gpus.items():
            largest[node.dedicated_to, gpu_type] = max(gpus, largest.get((node.dedicated_to, gpu_type), 0))
    return {
        job.id: cause
        for job in scenario.work.jobs
        if job.id in at_home
        for owned_gpus in [max(largest.get((owner, job.gpu_type), 0) for owner in (None, job.tenant))]
        if (cause := _cause(job, scenario, owned_gpus, at_home[job.id]))
    }


def _cause(job: Job, scenario: CloudScenario, owned_gpus: int, at_home: str) -> str | None:
    """`owned_gpus` are those of the largest owned node that it may use."""
    if not (listings := [each for each in scenario.listings if each.gpu_type == job.gpu_type]):
        return at_home
    shape = job.shape(max(owned_gpus, *(each.gpus for each in listings)))
    if screening.is_over_limit(scenario.work.quotas[job.tenant], job.gpu_type, shape.gpus * shape.nodes):
        return screening.OVER_LIMIT
    if not (fitting := [each for each in listings if each.gpus >= shape.gpus]):
        return at_home if owned_gpus else screening.TOO_LARGE
    return ONLY_SPOT if not job.preemptible and all(each.spot for each in fitting) else None
