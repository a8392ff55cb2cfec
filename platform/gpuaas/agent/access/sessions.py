"""One SSH session inside a rank: a shell, a command or a file transfer."""

import asyncio
import re
from contextlib import suppress
from functools import partial

from gpuaas.agent.access.door import Command, Door
from gpuaas.agent.access.frames import Data, receive, send
from gpuaas.agent.access.pipes import Pipe
from gpuaas.agent.waiting import first_of
from gpuaas.protocol.tunnel import EndOfInput, Finished, Run, Size

_SCP = re.compile(r"scp((?: -[dprv]+)* -[dprv]*[ft]) (?:-- )?(.+)", re.DOTALL)  # as `scp -O` starts its other end
_LOOK_EVERY_S = 1


def start_command(door: Door, request: Run) -> Command:
    if request.sftp:
        return door.serve_files(["sftp"])
    if scp := _SCP.fullmatch(request.command or ""):
        return door.serve_files(["scp", *scp.groups()])
    return door.run(request.command, request.terminal)


async def hold_session(pipe: Pipe, command: Command) -> None:
    async def show() -> None:
        await send(pipe, Finished(exit_code=await command.follow(partial(send, pipe))))

    await first_of(show(), _feed(pipe, command), _abandoned(pipe))


async def _feed(pipe: Pipe, command: Command) -> None:
    while frame := await receive(pipe):
        if isinstance(frame, Data):
            with suppress(OSError):  # it has stopped reading, and its last output is still to be shown
                await command.write(frame.content)
        elif isinstance(frame, Size):
            await command.resize(frame.cols, frame.rows)
        elif isinstance(frame, EndOfInput):
            command.end_input()


async def _abandoned(pipe: Pipe) -> None:
    """A channel's end waits behind its input, which a command may never read."""
    while not pipe.transport.is_closing():  # noqa: ASYNC110 (the channel has no event for it)
        await asyncio.sleep(_LOOK_EVERY_S)
