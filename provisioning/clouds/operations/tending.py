"""What happens to rentals because time has passed, or their work has left."""

from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Q

from gpuaas.common import clock
from gpuaas.common.money import format_money
from gpuaas.protocol.workloads import FINAL, State
from provisioning.clouds import queries
from provisioning.clouds.models import Rental, RentalState, Scaling
from provisioning.clouds.operations import rentals
from provisioning.clouds.operations.alerts import alert
from provisioning.fleet import uptime
from provisioning.fleet.models import JoinToken, Node
from provisioning.storage.queries import volumes_held
from provisioning.workloads.models import Rank, Run, Workload
from provisioning.workloads.operations import states
from provisioning.workloads.queries import lock_workload

_KEPT = "It is kept, because it has"
_KEPT_UNTIL_ALERT = timedelta(hours=1)
_WORTH_A_NODE = timedelta(minutes=1)  # longer would also slow down tenants whose jobs are short


def tend_rentals() -> None:
    """Only a rental that calls for something takes its pool's lock."""
    live = queries.active_rentals().exclude(state=RentalState.TERMINATING)
    busy = set(Rank.objects.filter(node__in=live.values("node"), released=False).values_list("node", flat=True))
    for rental in live:
        node = rental.node
        if node is None or node.lost or node.removed or node.pk not in busy or rental.wasted:
            _tend(rental.pk)


@transaction.atomic
def _tend(rental_id: str) -> None:
    rental = rentals.lock_rental(rental_id)
    if rental.state in (RentalState.TERMINATING, RentalState.ENDED):
        return
    _note_waste(rental)
    if rental.node:
        if not _keep_for_volumes(rental, rental.node):
            _tend_node(rental, rental.node)
    elif JoinToken.objects.filter(pk=rental.join_token_digest, used_by__isnull=False).exists():
        return  # the next cycle takes it into service
    elif rental.leaving or not (rental.account.enabled or rental.state == RentalState.BOOTING):
        rentals.give_back(rental, "It was no longer needed.")
    elif rental.join_by <= clock.now():
        _give_up(rental)


def _give_up(rental: Rental) -> None:
    minutes = (rental.join_by - rental.ordered_at) // timedelta(minutes=1)
    if rental.machine_id and uptime.is_caught_up():
        rentals.fail_to_join(rental, f"It was given back after {minutes} minutes.")
        return
    if rental.tries and not rental.machine_id:
        text = f"{rental.account.name} gave no machine in {rental.region} in {minutes} minutes of trying."
        alert("unanswered", f"{rental.account_id}:{rental.region}", f"{text} {rental.reason}")
    rentals.give_back(rental, f"It had not joined after {minutes} minutes. {rental.reason}".strip())


def _keep_for_volumes(rental: Rental, node: Node) -> bool:
    """Whether it has any. Then nothing else counts: not idleness, `keep_files_s`, a cordon or silence."""
    if not (held := volumes_held(node.pk)):
        if rental.reason.startswith(_KEPT):  # stopped workloads' files get their whole time, and their warning
            has_files = rental.idle_since and queries.kept_workspaces([node.pk]).exists()
            rental.reason, rental.idle_since = "", clock.now() if has_files else rental.idle_since
            rentals.save(rental)
        return False
    if rental.reason != (reason := f"{_KEPT} {held}."):
        rental.reason = reason
        rentals.save(rental)
    if node.lost or (rental.idle_since and clock.now() - rental.idle_since >= _KEPT_UNTIL_ALERT):
        price = format_money(rental.micros_per_hour)
        alert("kept", rental.pk, f"{node.name} is {'lost' if node.lost else 'idle'} at {price} an hour. {reason}")
    return True


def _tend_node(rental: Rental, node: Node) -> None:
    scaling = Scaling.objects.get(pool=rental.pool_id)
    is_busy = Rank.objects.filter(node=node, released=False).exists()
    keepers = [] if rental.taken_back else queries.kept_files([node.pk]).get(node.pk, [])
    silent_since = uptime.listened_since(timedelta(seconds=scaling.shutdown_after_s))
    is_cut_off = node.lost and silent_since is not None and node.last_seen_at < silent_since
    if node.removed:
        rentals.give_back(rental, "The operator removed its node.")
    elif keepers and rental.idle_since and (node.lost or not is_busy):
        _keep_for_files(rental, node, keepers, rental.idle_since, scaling.keep_files_s)
    elif keepers and is_cut_off:
        price = format_money(rental.micros_per_hour)
        alert("kept", rental.pk, f"{node.name} is lost, and is kept at {price} an hour for its workloads' files.")
    elif is_busy and is_cut_off:
        rentals.give_back(rental, f"Its node was silent for {scaling.shutdown_after_s} seconds.")
    elif is_busy or keepers:
        return
    elif rental.taken_back:
        rentals.give_back(rental, "The spot market took it back.")
    elif rental.leaving or node.cordoned or node.lost:
        rentals.give_back(rental, "Its node was lost." if node.lost else "It was no longer needed.")


def _keep_for_files(rental: Rental, node: Node, keepers: list[Workload], since: datetime, keep_s: int | None) -> None:
    """Also for workloads that are queued: on a node that is closed they could wait for ever."""
    if keep_s is not None:
        until = since + timedelta(seconds=keep_s)
        if until <= clock.now():
            rentals.give_back(rental, f"It had only held stopped workloads' files for {keep_s} seconds.")
            return
        _warn(keepers, until)
    if clock.now() - since >= _KEPT_UNTIL_ALERT:
        Rental.objects.filter(pk=rental.pk, for_tenant__in={each.tenant_id for each in keepers}).update(wasted=True)
        price = format_money(rental.micros_per_hour)
        alert("kept", rental.pk, f"{node.name} is idle at {price} an hour, and is kept for stopped workloads' files.")


def _warn(keepers: list[Workload], until: datetime) -> None:
    warning = f"Its files are on a rented node, and will be lost at {until:%Y-%m-%d %H:%M} UTC unless it runs again."
    for each in keepers:
        if each.reason != warning and (workload := lock_workload(each.pk)).state in (State.STOPPED, State.QUEUED):
            states.note(workload, warning)


def _note_waste(rental: Rental) -> None:
    """A machine is paid for, all that it was rented for is over, and nothing has run to speak of. Use makes it good."""
    if not rental.for_workloads or not (rental.launched_at or rental.unanswered):
        return
    if rental.wasted:
        wasted = rental.idle_since is not None or not _has_worked(rental)
    else:
        wasted = _was_abandoned(rental) and not _has_worked(rental)
    if wasted != rental.wasted:
        rental.wasted = wasted
        rental.save(update_fields=["wasted"])


def _was_abandoned(rental: Rental) -> bool:
    """A workload that was stopped and has been started again is not the one that it was rented for."""
    found = Workload.objects.filter(pk__in=rental.for_workloads)
    is_over = Q(state__in=[*FINAL, State.STOPPED]) | Q(queued_at__gt=rental.ordered_at, requeued=False)
    ran = sum(found.values_list("ran_ms", flat=True)) * clock.MILLISECOND
    return ran < _WORTH_A_NODE and not found.exclude(is_over).exists()


def _has_worked(rental: Rental) -> bool:
    if rental.node_id is None:
        return False
    spans = Run.objects.filter(ranks__node=rental.node_id).values_list("started_at", "ended_at")
    return sum(((end or clock.now()) - start for start, end in spans if start), timedelta()) >= _WORTH_A_NODE
