"""A workload's log as a stream."""

import asyncio
from collections.abc import AsyncIterator

from asgiref.sync import sync_to_async
from channels.db import database_sync_to_async

from gpuaas.common.streaming import streamed
from gpuaas.protocol.tenants import Scope
from gpuaas.protocol.workloads import FINAL, LogOptions, State
from provisioning.workloads import logs
from provisioning.workloads.models import Workload
from tenants.access import Actor, only
from tenants.authentication import still_holds

_POLL_S = 0.25


async def stream_log(workload: Workload, options: LogOptions, *, actor: Actor) -> AsyncIterator[bytes]:
    position = logs.Position()
    if options.tail_bytes is not None:
        position = await sync_to_async(logs.tail)(workload.pk, options.tail_bytes, options.rank)
    while True:
        # Output is stored before the exit that follows it, so a read after seeing the end misses nothing.
        last_read = not options.follow or not await _may_follow(workload, actor)
        async for data, position in streamed(logs.read(workload.pk, position, options.rank)):  # noqa: B007, B020
            yield data
        if last_read:
            return
        await asyncio.sleep(_POLL_S)


@database_sync_to_async
def _may_follow(workload: Workload, actor: Actor) -> bool:
    with only(workload.tenant):
        is_active = Workload.objects.filter(pk=workload.pk).exclude(state__in=[State.STOPPED, *FINAL]).exists()
    return is_active and still_holds(actor, Scope.WORKLOADS_READ)
