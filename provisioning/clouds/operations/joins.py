"""Takes machines that have joined into service. Callers hold the pool's lock."""

from collections import Counter

from gpuaas.common import clock
from gpuaas.scheduler.scaling.memory import Memory
from provisioning.clouds import queries
from provisioning.clouds.models import Account, Listing, Rental, RentalState
from provisioning.clouds.operations.alerts import alert, announce
from provisioning.fleet.models import JoinToken, Node


def take_joins(pool_id: str, memory: Memory) -> None:
    """A machine may join before its launch is answered. Then the reconciler finds its id."""
    coming = queries.active_rentals().filter(pool=pool_id, state__in=[RentalState.LAUNCHING, RentalState.BOOTING])
    by_token = {each.join_token_digest: each for each in coming}
    for token in JoinToken.objects.filter(pk__in=by_token).exclude(used_by=None).select_related("used_by"):
        rental, node = by_token[token.pk], token.used_by
        assert node
        rental.state, rental.node, rental.joined_at, rental.reason = RentalState.SERVING, node, clock.now(), ""
        rental.launched_at, rental.request = rental.launched_at or rental.ordered_at, {}
        rental.save()
        name = f"{rental.machine_type}-{rental.pk[-5:]}"
        Node.objects.filter(pk=node.pk).update(name=name, cordoned=node.cordoned or rental.leaving)
        Account.objects.filter(pk=rental.account_id).update(failed_joins=0)
        memory.note_boot(queries.as_rented(rental), (rental.joined_at - rental.ordered_at).total_seconds())
        _correct_listings(rental, node)
        announce()


def _correct_listings(rental: Rental, node: Node) -> None:
    """Or work that fits the listing and not the node would have one rented after another."""
    found = Counter(node.devices.filter(present=True).values_list("gpu_type", flat=True))
    [(gpu_type, gpus)] = found.most_common(1) or [(rental.gpu_type_id, 0)]
    if gpus < rental.gpus:  # this machine is faulty, which says nothing of its type
        Node.objects.filter(pk=node.pk).update(cordoned=True)
        Listing.objects.filter(pk=rental.listing_id).update(enabled=False)
        text = f"A {rental.machine_type} in {rental.zone} joined with {gpus} of its {rental.gpus} GPUs."
        alert("join", rental.listing_id, f"{text} It is given back, and that listing is disabled.")
        return
    sizes = {name: getattr(node, name) for name in ("cpu_milli", "memory_mib", "disk_mib")}
    alike = Listing.objects.filter(account=rental.account_id, machine_type=rental.machine_type)
    alike.update(proven=True, gpu_type=gpu_type, **sizes)
    if gpu_type != rental.gpu_type_id:
        text = (
            f"A {rental.machine_type} has GPUs of the type {gpu_type}, not {rental.gpu_type_id}, and is now listed so."
        )
        alert("join", f"{rental.account_id}:{rental.machine_type}", f"{text} Publish an offer for {gpu_type}.")
