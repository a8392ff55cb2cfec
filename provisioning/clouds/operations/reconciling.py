"""Compares a cloud's machines with our rentals. It sees only machines that bear this install's tag."""

from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Q

from gpuaas.common import clock
from provisioning.clouds import queries
from provisioning.clouds.models import Account, Rental, RentalState
from provisioning.clouds.operations import rentals
from provisioning.clouds.operations.alerts import alert
from provisioning.clouds.providers.base import CloudError, Fault, Machine, MachineState, Provider
from provisioning.clouds.providers.choice import provider_of
from provisioning.fleet.queries import lock_pool
from provisioning.storage.queries import volumes_held

_AT_REST, _IN_FLUX = timedelta(seconds=60), timedelta(seconds=10)
# A listing can lag by five minutes. Only what every listing has lacked for this long is gone.
GONE_AFTER = timedelta(minutes=10)


def reconcile(account_id: str) -> None:
    """If it is due."""
    unsettled = queries.active_rentals().filter(~Q(state=RentalState.SERVING) | Q(node__lost=True), account=account_id)
    row = queries.accounts().filter(pk=account_id)
    next_at = clock.now() + (_IN_FLUX if unsettled.exists() else _AT_REST)
    if not row.filter(reconcile_at__lte=clock.now()).update(reconcile_at=next_at):
        return
    account = row.get()
    provider = provider_of(account)
    for region in sorted({*account.regions_used, *account.settings.get("regions", ())}):
        try:
            _reconcile_region(account, provider, region)
        except CloudError as error:  # a listing that failed says nothing about any machine
            if error.fault == Fault.SETUP:
                text = f"{account.name}'s machines in {region} cannot be checked or ended. {error.detail}"
                alert("setup", f"{account.pk}:{region}", text)


def _reconcile_region(account: Account, provider: Provider, region: str) -> None:
    asked_at, machines = clock.now(), provider.machines(region)
    with transaction.atomic():
        lock_pool(account.pool_id)
        # A rental is stored before its machine exists, so one that is read after the listing cannot be missed.
        named = queries.rentals().in_bulk([each.rental_id for each in machines])
        orphans = [each for each in machines if not _follow(named.get(each.rental_id), each, account)]
        seen = {each.rental_id for each in machines if each not in orphans}
        for rental in queries.active_rentals().filter(account=account, region=region).exclude(pk__in=seen):
            _miss(rental, asked_at)
    for machine in orphans:
        if machine.state == MachineState.ALIVE:
            alert(
                "orphan", machine.id, f"The machine {machine.id} in {region} was ours but no rental's, so it is ended."
            )
            provider.terminate(region, machine.id)


def _follow(rental: Rental | None, machine: Machine, account: Account) -> bool:
    """Whether the machine is the rental's."""
    if rental is None or rental.machine_id not in (None, machine.id):
        return False
    if rental.account_id != account.pk:  # two accounts of ours may see the same machines
        return rental.state != RentalState.ENDED
    if rental.state == RentalState.ENDED and machine.state != MachineState.ALIVE:
        return True
    if rental.machine_id is None or rental.state == RentalState.ENDED:
        rentals.adopt(rental, machine.id)
    if rental.missing_since:
        rental.missing_since = None
        rental.save(update_fields=["missing_since"])
    if machine.state != MachineState.ALIVE:
        _lose(rental, machine)
    if machine.state == MachineState.ENDED:
        rentals.end(rental)
    return True


def _lose(rental: Rental, machine: Machine) -> None:
    """The cloud is ending a machine that we may not have given back."""
    if rental.state == RentalState.TERMINATING:
        return
    reason, listing = f"The cloud ended it. {machine.reason}".strip(), queries.as_rented(rental)
    if not machine.taken_back and rental.node_id is None:
        rentals.fail_to_join(rental, reason)
        return
    if machine.taken_back and rental.node_id is None:
        rentals.teach(rental, lambda memory: memory.note_refusal(listing, queries.now_s()))
    elif machine.taken_back and not rental.taken_back:
        rental.taken_back = True
        rentals.teach(rental, lambda memory: memory.note_interruption(listing, queries.now_s()))
    rentals.give_back(rental, reason)


def _miss(rental: Rental, asked_at: datetime) -> None:
    is_heard_from = rental.node is not None and not (rental.node.lost or rental.node.removed)
    if rental.state in (RentalState.ORDERED, RentalState.LAUNCHING) or is_heard_from:
        return
    if rental.missing_since is None:
        rental.missing_since = clock.now()
        rental.save(update_fields=["missing_since"])
    elif asked_at - rental.missing_since < GONE_AFTER:
        return
    elif rental.node and (held := volumes_held(rental.node.pk)):
        text = f"The cloud no longer lists {rental.node.name}, which has {held}."
        alert("kept", f"{rental.pk}:unlisted", f"{text} If the machine is gone, delete them, and it is given up.")
    elif rental.state != RentalState.TERMINATING:
        rentals.give_back(rental, "The cloud no longer lists it.")
    elif rental.machine_id is None or not rental.unanswered:
        rentals.end(rental)
