"""What the gateway and an agent say to each other.

The agent logs in to the gateway's SSH port as `NODE_USER`, with its credential as the password, and asks for the
remote socket `SOCKET_NAME`. From then on only the gateway opens channels, so a node can reach nothing through it.

A channel begins with one `Request`, which the agent answers with `Accepted` or `Refused`. It closes when its rank ends.
"""

from typing import Annotated, Literal

from pydantic import Field, TypeAdapter

from gpuaas.protocol.node import Detail, Id, Message

NODE_USER = "gpuaas-node"
SOCKET_NAME = "gpuaas"

Port = Annotated[int, Field(ge=0, le=65_535)]


class Size(Message):
    type: Literal["size"] = "size"
    cols: int
    rows: int


class Terminal(Message):
    name: str  # for $TERM
    size: Size


class Attend(Message):
    """Stands for an SSH login for as long as it lasts, and carries nothing."""

    type: Literal["attend"] = "attend"
    rank_id: Id


class Run(Message):
    """Frames follow: input, `Size` and `EndOfInput` one way; output, errors and `Finished` the other."""

    type: Literal["run"] = "run"
    rank_id: Id
    command: str | None = None  # None: a shell
    sftp: bool = False
    terminal: Terminal | None = None


class Connect(Message):
    """Plain bytes follow, to and from this port of the rank's localhost."""

    type: Literal["connect"] = "connect"
    rank_id: Id
    port: Port


class Listen(Message):
    """A `Knock` follows for each connection to this port of the rank's localhost."""

    type: Literal["listen"] = "listen"
    rank_id: Id
    port: Port  # 0: any


class Answer(Message):
    """Plain bytes follow, to and from the connection that knocked."""

    type: Literal["answer"] = "answer"
    rank_id: Id
    knock: Id


class Accepted(Message):
    type: Literal["accepted"] = "accepted"
    port: Port = 0  # the one that a `Listen` got


class Refused(Message):
    type: Literal["refused"] = "refused"
    detail: Detail
    nothing_listens: bool = False


class EndOfInput(Message):
    type: Literal["end_of_input"] = "end_of_input"


class Finished(Message):
    type: Literal["finished"] = "finished"
    exit_code: int


class Knock(Message):
    type: Literal["knock"] = "knock"
    knock: Id


Request = Attend | Run | Connect | Listen | Answer
TunnelMessage = Request | Accepted | Refused | Size | EndOfInput | Finished | Knock
_BY_TYPE = Field(discriminator="type")
tunnel_messages = TypeAdapter[TunnelMessage](Annotated[TunnelMessage, _BY_TYPE])
