"""Jobs that could never run. The live system refuses them at launch; left in, one would block a FIFO queue for good."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from gpuaas.scheduler.books import Books
from gpuaas.scheduler.model import ANY, EACH_USER, WHOLE, Quota
from gpuaas.simulator.scenario import Job, Outcome, Replay, Scenario

NO_SUCH_GPU = "no node that its tenant may use has its type of GPU"
TOO_LARGE = "it needs more nodes, or larger ones, than its tenant may use"
OVER_LIMIT = "it is larger than a limit of its tenant"
GUARANTEED_TO_OTHERS = "it is not preemptible, and needs GPUs that are guaranteed to other tenants"
STRANDED = "it was still waiting when nothing was left to make room for it"


def refusals(scenario: Scenario) -> dict[str, str]:
    """The cause, by the id of each job that would not start even on an empty fleet."""
    books = Books(scenario.nodes, scenario.quotas)
    sizes: defaultdict[tuple[str | None, str], Counter[int]] = defaultdict(Counter)
    for node in scenario.nodes:
        for gpu_type, gpus in node.gpus.items():
            sizes[node.dedicated_to, gpu_type][gpus] += 1
    return {
        job.id: cause
        for job in scenario.jobs
        if (cause := _cause(job, books, sizes[job.tenant, job.gpu_type], sizes[None, job.gpu_type]))
    }


def account_for(jobs: Sequence[Job], played: Replay, refused: Mapping[str, str]) -> dict[str, str]:
    """Gives the replay an outcome for each refused job too. Returns why each job that never ended did not."""
    outcomes = {outcome.job.id: outcome for outcome in played.outcomes}
    played.outcomes = [outcomes.get(job.id) or Outcome(job) for job in jobs]
    return {each.job.id: refused.get(each.job.id, STRANDED) for each in played.outcomes if each.end_s is None}


def is_over_limit(quota: Quota, gpu_type: str, gpus: int) -> bool:
    return any(gpus * WHOLE > quota.limit_milli.get(key, math.inf) for key in (ANY, gpu_type, EACH_USER))


def _cause(job: Job, books: Books, own: Counter[int], shared: Counter[int]) -> str | None:
    """`own` and `shared` count nodes by their GPUs of the job's type."""
    if not (largest := max([0, *own, *shared])):
        return NO_SUCH_GPU
    _, each_gpus, nodes, *_ = job.shape(largest)
    own_nodes, shared_nodes = (sum(n for gpus, n in side.items() if gpus >= each_gpus) for side in (own, shared))
    if nodes > own_nodes + shared_nodes:
        return TOO_LARGE
    if is_over_limit(books.quotas[job.tenant], job.gpu_type, nodes * each_gpus):
        return OVER_LIMIT
    shared_milli = max(0, nodes - own_nodes) * each_gpus * WHOLE
    if shared_milli and not job.preemptible and shared_milli > books.ever_open_to_firm_milli(job.tenant, job.gpu_type):
        return GUARANTEED_TO_OTHERS
    return None
