"""A workload's log as a stream."""

import asyncio
from collections.abc import AsyncIterator

from asgiref.sync import sync_to_async
from channels.db import database_sync_to_async

from gpuaas.protocol.workloads import FINAL, LogOptions, State
from provisioning.workloads import logs
from provisioning.workloads.models import Workload
from tenants.access import only

_POLL_S = 0.25


async def stream_log(workload: Workload, options: LogOptions) -> AsyncIterator[bytes]:
    position = logs.Position()
    if options.tail_bytes is not None:
        position = await sync_to_async(logs.tail)(workload.pk, options.tail_bytes)
    while True:
        # Output is stored before the exit that follows it, so a read after seeing the end misses nothing.
        last_read = not options.follow or await _is_at_rest(workload)
        chunks = logs.read(workload.pk, position)
        while chunk := await sync_to_async(lambda chunks=chunks: next(chunks, None))():
            data, position = chunk
            yield data
        if last_read:
            return
        await asyncio.sleep(_POLL_S)


@database_sync_to_async  # which also hands the connection back, so that followers do not use up the pool
def _is_at_rest(workload: Workload) -> bool:
    with only(workload.tenant):
        return Workload.objects.filter(pk=workload.pk, state__in=[State.STOPPED, *FINAL]).exists()
