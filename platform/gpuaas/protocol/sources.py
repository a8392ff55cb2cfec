"""Where the operator's storage is. These words reach `mount` as root, so none may read as a flag or a second word."""

import re
from pathlib import PurePosixPath
from typing import Annotated, Literal

from pydantic import Field, StringConstraints, ValidationInfo, field_validator

from gpuaas.protocol.fields import Input, matching
from gpuaas.protocol.resource import Resource

_PATH = r"(/[A-Za-z0-9._+@=-]+)"
_HOST = r"[A-Za-z0-9][A-Za-z0-9.-]*"
_NID = rf"{_HOST}(@[a-z][a-z0-9]*)?"
_LOCATIONS = {
    "folder": (rf"{_PATH}+", "/data/imagenet"),
    "nfs": (rf"({_HOST}|\[[0-9A-Fa-f:]+\]):(/|{_PATH}+)", "files.example:/export"),
    "lustre": (rf"{_NID}([,:]{_NID})*:{_PATH}+", "10.0.0.5@tcp:/scratch"),
}
_NODES_OWN = ("/boot", "/dev", "/etc", "/proc", "/run", "/sys", "/usr", "/var/lib", "/var/run")
_OPTION = r"[a-z][a-z0-9_]*(=[A-Za-z0-9._:@/+-]+)?"
# These change what `mount` does rather than how the file system behaves, or undo what the agent sets.
_FORBIDDEN = {"bind", "rbind", "move", "remount", "loop", "helper", "uhelper", "bg", "dev", "suid", "defaults"}


class Source(Resource):
    kind: str
    location: str
    options: str


class SourceDraft(Input):
    kind: Literal["folder", "nfs", "lustre"] = Field(description="A `folder` is on the nodes already. EFS is `nfs`.")
    location: Annotated[str, StringConstraints(strip_whitespace=True, max_length=500)]
    options: Annotated[
        str,
        StringConstraints(strip_whitespace=True, max_length=500),
        matching(rf"({_OPTION}(,{_OPTION})*)?", "mount options with commas between them, such as nfsvers=4.1,hard"),
    ] = ""

    @field_validator("location")
    @classmethod
    def _fits_its_kind(cls, location: str, info: ValidationInfo) -> str:
        if (kind := info.data.get("kind")) is None:
            return location
        pattern, example = _LOCATIONS[kind]
        if not re.fullmatch(pattern, location) or {".", ".."} & set(location.split("/")):
            raise ValueError(f"must be like {example}, with no spaces, no .. and no slash at its end")
        if kind == "folder" and (clash := next((each for each in _NODES_OWN if overlap(location, each)), None)):
            raise ValueError(f"must be apart from {clash}, which is the node's own")
        return location

    @field_validator("options")
    @classmethod
    def _harmless(cls, options: str, info: ValidationInfo) -> str:
        if options and info.data.get("kind") == "folder":
            raise ValueError("must be empty for a folder, which is not mounted by the agent")
        if found := _FORBIDDEN & {each.partition("=")[0] for each in options.split(",")}:
            raise ValueError(f"must not have {min(found)}")
        return options


def overlap(one: str, other: str) -> bool:
    """Whether two paths or locations are the same, or one is inside the other."""
    return PurePosixPath(one).is_relative_to(other) or PurePosixPath(other).is_relative_to(one)
