"""The simulated tenants, which launch real jobs so that the fleet is never still."""

import random
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta

from billing.operations.grants import grant_credit
from billing.queries.balances import balance
from gpuaas.common import clock
from gpuaas.common.errors import Refusal
from gpuaas.protocol.billing import GrantDraft
from gpuaas.protocol.spec import WorkloadSpec
from gpuaas.protocol.workloads import FINAL, State
from gpuaas.server.demo import cast
from provisioning.workloads.models import Workload
from provisioning.workloads.operations.lifecycle import launch_workload
from tenants.access import Actor
from tenants.models import Member, User

_TOP_UP_MICROS = 100_000_000


def keep_busy() -> None:
    members = Member.objects.filter(user__email=cast.BACKGROUND_EMAIL).select_related("tenant", "user")
    actors = {member.tenant.slug: Actor(member.user, member) for member in members}
    active = Workload.objects.filter(tenant__slug__in=actors).exclude(state__in=[State.STOPPED, *FINAL])
    present = set(active.values_list("tenant__slug", "name"))
    for job in cast.BACKGROUND_JOBS:
        if job.tenant in actors and (job.tenant, job.name) not in present and _has_rested(job, actors[job.tenant]):
            with suppress(Refusal):  # the visitor is the operator, and may have withdrawn the offer or the quota
                _launch(job, actors[job.tenant])
    if all(job.tenant in actors and (job.tenant, job.name) not in present for job in cast.DEFRAGMENTATION_ROUND):
        with suppress(Refusal):
            ids: dict[str, str] = {}
            for job in cast.DEFRAGMENTATION_ROUND:
                ids[job.name] = _launch(job, actors[job.tenant], after=[ids[name] for name in job.after]).pk


def _has_rested(job: cast.BackgroundJob, actor: Actor) -> bool:
    """A job that rests also begins with a rest, so that the demo opens on lending."""
    if not job.rest_s:
        return True
    last = Workload.objects.filter(tenant=actor.tenant, name=job.name).order_by("pk").defer("env").last()
    since = (last.ended_at or last.created_at) if last else actor.membership.created_at
    return clock.now() - since >= timedelta(seconds=job.rest_s)


def _launch(job: cast.BackgroundJob, actor: Actor, *, after: Sequence[str] = ()) -> Workload:
    spendable_micros = balance(actor.tenant).spendable_micros
    if spendable_micros is not None and spendable_micros < _TOP_UP_MICROS:
        operator = Actor(User.objects.get(email=cast.OPERATOR_EMAIL))
        grant_credit(actor.tenant, GrantDraft(amount_micros=_TOP_UP_MICROS, memo="Demo credit"), actor=operator)
    command = cast.program("train", "--steps", str(round(job.typical_s * random.uniform(0.8, 1.2))))
    spec = WorkloadSpec(
        template="demo-job",
        name=job.name,
        offer=job.offer,
        gpus=job.gpus,
        command=command,
        preemptible=job.preemptible or job.resumable,
        resumable=job.resumable,
        after=list(after),
    )
    return launch_workload(spec, actor=actor)
