"""The ways into a workload, as the REST API has them."""

from datetime import datetime

from pydantic import Field

from gpuaas.protocol.fields import Input, Name
from gpuaas.protocol.resource import Resource
from gpuaas.protocol.spec import Port


class SshKey(Resource):
    id: str
    name: str
    fingerprint: str = Field(description="As `ssh-keygen -l` prints it.")
    public_key: str = Field(description="Its type and its data, with no comment.")
    tenant_slug: str | None = Field(None, description="The one tenant that it opens. Null if it opens all of yours.")
    created_at: datetime


class SshKeyDraft(Input):
    public_key: str = Field(max_length=16_384, description="The line in a file such as `~/.ssh/id_ed25519.pub`.")
    name: Name | None = Field(None, description="By default, the key's comment.")


class Gateway(Resource):
    """The SSH user is a workload's `id`, followed by a dot and a number for a rank other than 0."""

    ssh_host: str
    ssh_port: int
    ssh_host_key: str = Field(description="Its type and its data, for `known_hosts`.")


class TicketDraft(Input):
    port: Port | None = Field(None, description="One of the workload's `ports`. By default, the first.")


class Ticket(Resource):
    shown_once = ("url",)

    url: str | None = Field(description="Opens the port in a browser, once.")
    expires_at: datetime
