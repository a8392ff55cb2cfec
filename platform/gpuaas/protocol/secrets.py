"""What a tenant stores and can never read back, as the REST API has it."""

from datetime import datetime
from typing import Annotated

from pydantic import Field, StringConstraints

from gpuaas.protocol.fields import Argument, Input, Name, matching
from gpuaas.protocol.images import DOCKER_HUB
from gpuaas.protocol.resource import Resource
from gpuaas.protocol.spec import OwnVariable

RegistryHost = Annotated[
    str,
    StringConstraints(strip_whitespace=True, to_lower=True, max_length=255),
    matching(r"[a-z0-9][a-z0-9.-]*(:[0-9]{1,5})?", "a host with no scheme or path, such as registry.example:5000"),
]


class Secret(Resource):
    id: str
    name: str
    author: str
    updated_at: datetime


class SecretDraft(Input):
    name: OwnVariable = Field(description="The variable that workloads get. A secret of this name is replaced.")
    value: Argument = Field(repr=False)


class Registry(Resource):
    id: str
    host: str
    username: str
    author: str
    updated_at: datetime


class RegistryDraft(Input):
    host: RegistryHost = Field(
        description=f"As images name it, or `{DOCKER_HUB}` for those that name none. A login for it is replaced."
    )
    username: Name
    password: Argument = Field(min_length=1, repr=False)
