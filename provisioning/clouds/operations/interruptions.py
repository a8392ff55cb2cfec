"""The spot market wants a node back."""

from django.db import transaction

from billing.operations.usage import lock_usage
from gpuaas.common.errors import Conflict, find
from gpuaas.protocol.workloads import State
from gpuaas.scheduler.decisions import Ground
from provisioning.clouds import queries
from provisioning.clouds.models import Rental, RentalState
from provisioning.clouds.operations import rentals
from provisioning.clouds.providers.demo import Demo
from provisioning.fleet.models import Node
from provisioning.fleet.queries import lock_pool
from provisioning.workloads.operations import runs
from provisioning.workloads.queries import lock_runs_on

_GRACE_PART = 0.5  # of the notice, at most. The rest is for saving the checkpoint.
_REASON = "Preempted: the spot market is taking its node back."


def simulate_interruption(rental_id: str) -> Rental:
    rental = find(queries.rentals(), pk=rental_id)
    if rental.account.provider != "demo" or not rental.spot or not rental.machine_id or rental.released_at:
        raise Conflict("Only a running spot machine of the demo's cloud can be interrupted.", code="wrong_state")
    Demo().interrupt(rental.machine_id)
    return rental


@transaction.atomic
def take_notice(node_id: str, *, within_ms: int | None) -> None:
    """With no time it is only a warning of raised risk, and the node just takes no more work."""
    if (node := Node.objects.filter(pk=node_id, spot=True, removed=False).first()) is None:
        return
    lock_pool(node.pool_id)
    rental = queries.rental_of(node)
    if rental is None or rental.taken_back or rental.state == RentalState.TERMINATING:
        return
    Node.objects.filter(pk=node.pk).update(cordoned=True)
    rental.leaving, rental.taken_back = True, within_ms is not None
    rental.reason = "The spot market is taking it back." if rental.taken_back else "It is likely to be taken back."
    rentals.save(rental)
    if within_ms is None:
        return
    rentals.teach(rental, lambda memory: memory.note_interruption(queries.as_rented(rental), queries.now_s()))
    staying = [run for run in lock_runs_on(node) if not run.stop_by]
    lock_usage([run.pk for run in staying])
    for run in staying:
        run.evicted_for = Ground.SPOT
        runs.request_stop(run, State.QUEUED, _REASON, most_grace_ms=int(within_ms * _GRACE_PART))
