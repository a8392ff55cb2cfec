"""What all replies of the REST API have in common."""

from datetime import UTC, date
from typing import Annotated, ClassVar

from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, Field

from gpuaas.protocol.fields import Input


class Resource(BaseModel):
    model_config = ConfigDict(from_attributes=True, frozen=True, json_schema_serialization_defaults_required=True)

    # Secrets: in the reply that creates them, and null when that reply is replayed.
    shown_once: ClassVar[tuple[str, ...]] = ()


class FieldError(Resource):
    field: str
    message: str


class Problem(Resource):
    """An error, as in RFC 9457."""

    type: str = "about:blank"
    title: str
    status: int
    code: str = Field(description="Stable: branch on this, not on `detail`.")
    detail: str
    errors: list[FieldError]


class Paging(Input):
    cursor: str | None = Field(None, max_length=100, description="As found in `next`.")
    limit: int = Field(50, ge=1, le=500)


def _this_era(moment: AwareDatetime) -> AwareDatetime:
    if not 1970 <= moment.year <= 2999:
        raise ValueError("must be between the years 1970 and 2999")
    return moment.astimezone(UTC)


Moment = Annotated[AwareDatetime, AfterValidator(_this_era)]
Day = Annotated[date, Field(ge=date(1970, 1, 1), le=date(2999, 12, 31))]
