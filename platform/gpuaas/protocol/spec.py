"""The workload spec: what a tenant asks for."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from gpuaas.protocol.fields import Argument, Image, Input, Name, Note, RunSeconds, Slug, VariableName
from gpuaas.protocol.resource import Moment

Kind = Literal["instance", "job"]
Priority = Literal["low", "normal", "high"]

# These choose devices or tell a workload who it is, so they are the platform's to set.
RESERVED_PREFIXES = ("NVIDIA_VISIBLE_DEVICES", "GPUAAS_WORKLOAD_", "GPUAAS_RUN_", "GPUAAS_CHECKPOINT_")


def _not_reserved(name: str) -> str:
    if name.startswith(RESERVED_PREFIXES):
        raise ValueError("is set by the platform")
    return name


Command = Annotated[list[Argument], Field(max_length=256)]
Environment = Annotated[dict[Annotated[VariableName, AfterValidator(_not_reserved)], Argument], Field(max_length=128)]


class WorkloadSpec(Input):
    """A field that is left out comes from the template, if one is named."""

    template: Slug | None = Field(None, description="A launch template that supplies the other fields.")
    kind: Kind | None = Field(
        None, description="An `instance` runs until it is stopped. A `job` runs its command to the end."
    )
    name: Name | None = None
    offer: Slug | None = Field(None, description="The `id` of an offer. By default, the cheapest that has room now.")
    gpus: int = Field(1, ge=1, le=1024, description="Units of the offer on each node.")
    nodes: int = Field(1, ge=1, le=1024, description="A job may have several: one rank on each, all started together.")
    pool: Slug | None = Field(None, description="By default, the first pool with a node that can hold the workload.")
    image: Image | None = Field(None, description="By default, the image that the operator has set.")
    command: Command | None = Field(None, description="The program and its arguments. No shell reads them.")
    env: Environment = Field({}, description="Stored encrypted. Replies carry only the names.")
    labels: dict[Slug, Note] = Field({}, max_length=16, description="Copied to the workload's usage records.")
    cost_centre: Slug | None = Field(None, description="One of the tenant's. It is kept as the label `cost-centre`.")
    grace_s: int | None = Field(
        None, ge=0, le=86_400, description="Seconds from SIGTERM to SIGKILL. 30 by default; the operator caps it."
    )
    preemptible: bool | None = Field(
        None, description="Cheaper, and may borrow idle guarantees, but can be evicted. The operator sets the default."
    )
    resumable: bool = Field(
        False, description="It keeps its progress, so it may also be evicted to take turns. Implies `preemptible`."
    )
    checkpoint_every_s: int | None = Field(
        None,
        ge=1,
        le=86_400,
        description="How often `$GPUAAS_CHECKPOINT_DIR` is saved. 300 if resumable; otherwise there is no such folder.",
    )
    priority: Priority = Field("normal", description="Orders the tenant's own work, and nobody else's.")
    deadline: Moment | None = Field(None, description="When at risk, it goes ahead of the tenant's other work.")
    max_run_s: RunSeconds | None = Field(
        None, description="Over all its runs since the last launch or start. The operator sets a default and a maximum."
    )
