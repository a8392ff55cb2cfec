"""Makes a rental's calls to its cloud: under a lease, with no transaction open, and safe to die at any point."""

from datetime import timedelta

from django.db import transaction

from gpuaas.common import clock
from gpuaas.common.tokens import digest, new_token
from provisioning.clouds import queries
from provisioning.clouds.models import Account, Listing, Rental, RentalState, Scaling
from provisioning.clouds.operations import rentals
from provisioning.clouds.operations.alerts import alert
from provisioning.clouds.providers.base import CloudError, Fault, LaunchOrder, Provider
from provisioning.clouds.providers.choice import provider_of
from provisioning.fleet.models import JoinToken

LEASE = timedelta(seconds=90)  # longer than a call takes. If it lapses, the same request is only sent again.
_LONGEST_BACKOFF_S = 120
_REST = timedelta(minutes=10)  # after a quota or set-up error, unless the operator asks for a check
_TERMINATES_UNTIL_ALERT = 8


def advance(rental_id: str) -> None:
    if not queries.rentals_due().filter(pk=rental_id).update(due_at=clock.now() + LEASE):
        return
    rental = queries.rentals().get(pk=rental_id)
    provider = provider_of(rental.account)
    if rental.state == RentalState.ORDERED:
        _prepare(rental, provider)
    if rental.state == RentalState.TERMINATING and rental.machine_id:
        _terminate(rental, provider)
    else:
        _launch(rental_id, provider)


def _prepare(rental: Rental, provider: Provider) -> None:
    """The exact request is stored before it is ever sent, so that every try is the same one."""
    scaling, token = Scaling.objects.get(pool=rental.pool_id), new_token("gpj")
    where = (rental.machine_type, rental.region, rental.zone, rental.spot)
    try:
        request = provider.prepare(
            LaunchOrder(rental.pk, *where, scaling.max_node_micros_per_hour, token, scaling.shutdown_after_s)
        )
    except CloudError as error:
        _refused(rental.pk, error, unanswered=False)
        return
    with transaction.atomic():
        rental = rentals.lock_rental(rental.pk)
        if rental.state != RentalState.ORDERED:
            return
        terms = {"rented_micros_per_hour": rental.micros_per_hour, "spot": rental.spot}
        JoinToken.objects.create(pk=digest(token), pool_id=rental.pool_id, expires_at=rental.join_by, **terms)
        account = Account.objects.select_for_update(no_key=True).get(pk=rental.account_id)
        account.regions_used = sorted({*account.regions_used, rental.region})
        account.save(update_fields=["regions_used"])
        rental.state, rental.request, rental.join_token_digest = RentalState.LAUNCHING, request, digest(token)
        rentals.save(rental)


def _launch(rental_id: str, provider: Provider) -> None:
    with transaction.atomic():
        rental = rentals.lock_rental(rental_id)
        if rental.state != RentalState.LAUNCHING:
            return
        unanswered_before, rental.unanswered = rental.unanswered, True
        rental.save(update_fields=["unanswered"])
    try:
        machine_id = provider.launch(rental.request)
    except CloudError as error:
        # "No capacity" settles earlier tries too: had one of them worked, the token would have returned its machine.
        unanswered = error.fault == Fault.UNKNOWN or (unanswered_before and error.fault != Fault.CAPACITY)
        _refused(rental_id, error, unanswered=unanswered)
        return
    with transaction.atomic():
        rental = rentals.lock_rental(rental_id)
        if rental.machine_id is None:
            rentals.adopt(rental, machine_id)


@transaction.atomic
def _refused(rental_id: str, error: CloudError, *, unanswered: bool) -> None:
    rental = rentals.lock_rental(rental_id)
    if rental.machine_id or rental.node_id or rental.state == RentalState.ENDED:
        return
    rental.unanswered = unanswered
    if rental.state == RentalState.TERMINATING:
        if not unanswered:
            rentals.end(rental)
        return
    if error.fault in (Fault.THROTTLE, Fault.UNKNOWN):
        rental.reason = error.detail
        _back_off(rental)
        return
    rentals.give_back(rental, error.detail)
    if error.fault == Fault.CAPACITY:
        rentals.teach(rental, lambda memory: memory.note_refusal(queries.as_rented(rental), queries.now_s()))
        return
    # A quota is for a region, a market and a family of types. What is set up wrongly may be so for the whole region.
    resting = Listing.objects.filter(account=rental.account_id, region=rental.region, spot=rental.spot)
    resting = resting.filter(machine_type=rental.machine_type) if error.fault == Fault.QUOTA else resting
    resting.update(resting_until=clock.now() + _REST)
    what = f"{rental.account.name} refused a {rental.machine_type} ({rental.market}) in {rental.region}."
    alert(error.fault, f"{rental.account_id}:{rental.region}:{rental.market}", f"{what} {error.detail}")


def _terminate(rental: Rental, provider: Provider) -> None:
    """Again and again, until the reconciler sees that the machine has ended."""
    assert rental.machine_id
    try:
        provider.terminate(rental.region, rental.machine_id)
        failure = None
    except CloudError as error:
        failure = error
    with transaction.atomic():
        rental = rentals.lock_rental(rental.pk)
        if rental.state != RentalState.TERMINATING:
            return
        rental.unanswered = failure is not None
        _back_off(rental)
        Account.objects.filter(pk=rental.account_id).update(reconcile_at=clock.now())
        if failure and (failure.fault == Fault.SETUP or rental.tries >= _TERMINATES_UNTIL_ALERT):
            text = f"The machine {rental.machine_id} in {rental.region} cannot be ended, and is still paid for."
            alert("terminate", rental.pk, f"{text} {failure.detail}")


def _back_off(rental: Rental) -> None:
    rental.tries += 1
    rental.due_at = clock.now() + timedelta(seconds=min(_LONGEST_BACKOFF_S, 2 ** min(rental.tries, 16)))
    rental.save()
