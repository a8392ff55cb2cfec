"""Cloud accounts, what they offer, what is rented from them, and scaling, as the REST API has them."""

from datetime import date, datetime
from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from gpuaas.protocol.fields import MAX_MICROS, HourlyPrice, Input, Name, Slug, matching
from gpuaas.protocol.queue import Span
from gpuaas.protocol.resource import Resource

_Trimmed = Annotated[str, StringConstraints(strip_whitespace=True, max_length=512)]
Word = Annotated[_Trimmed, matching(r"[!-~]+", "one word of ASCII characters")]
Region = Annotated[_Trimmed, matching(r"[a-z]{2,4}(-[a-z]{1,16}){1,3}-[0-9]{1,2}", "a region, such as us-east-1")]
Subnet = Annotated[_Trimmed, matching(r"subnet-[0-9a-z]+", "a subnet's id, such as subnet-0a1b2c3d")]
SecurityGroup = Annotated[_Trimmed, matching(r"sg-[0-9a-z]+", "a security group's id, such as sg-0a1b2c3d")]
Role = Annotated[
    _Trimmed,
    matching(r"arn:aws[a-z-]*:iam::[0-9]{12}:role/[!-~]+", "a role's ARN, such as arn:aws:iam::123456789012:role/gpu"),
]
Cap = Annotated[int, Field(ge=0, le=MAX_MICROS)]


class AwsSettings(Input):
    """With no keys, the server's own AWS identity is used. With a role, that identity or the keys assume it."""

    regions: list[Region] = Field(min_length=1, max_length=16)
    subnets: list[Subnet] = Field([], max_length=64, description="By default, each zone's default subnet.")
    security_groups: list[SecurityGroup] = Field([], max_length=64, description="By default, the VPC's default group.")
    role_arn: Role | None = None
    external_id: Word | None = None
    ami_parameter: Word | None = Field(None, description="The SSM parameter that names the image to boot.")
    disk_gib_per_gpu: int = Field(200, ge=20, le=2000)


class AwsKeys(Input):
    access_key_id: Word
    secret_access_key: Word


class AccountDraft(Input):
    id: Slug
    name: Name
    pool: Slug = Field("default", description="The pool that its nodes join.")
    aws: AwsSettings
    keys: AwsKeys | None = Field(None, description="Stored encrypted, and never shown again.")


class AccountChange(Input):
    name: Name | None = None
    enabled: bool | None = Field(None, description="A disabled account rents nothing more. Its nodes stay until idle.")
    aws: AwsSettings | None = None
    keys: AwsKeys | None = Field(None, description="Null goes back to the server's own identity.")


class Finding(Resource):
    subject: str
    ok: bool
    detail: str


class Account(Resource):
    id: str
    name: str
    provider: str = Field(description="`aws`, or `demo` for the demo's simulated cloud.")
    pool: str
    enabled: bool
    aws: AwsSettings | None
    has_keys: bool
    checking: bool = Field(description="Whether a dry run has been asked for and has not finished.")
    checked_at: datetime | None
    findings: list[Finding]
    listed_at: datetime | None = Field(description="When its machine types and prices were last read.")


class Listing(Resource):
    """A machine type in one zone and market."""

    id: str
    account: str
    machine_type: str
    region: str
    zone: str
    market: str = Field(description="`on-demand` or `spot`.")
    gpu_type: str
    gpus: int
    cpu_milli: int
    memory_mib: int
    disk_mib: int
    cloud_micros_per_hour: int | None = Field(description="Null if the cloud gave none in this install's currency.")
    override_micros_per_hour: int | None
    micros_per_hour: int | None = Field(description="The override, else the cloud's. With neither it is not rented.")
    enabled: bool
    resting_until: datetime | None = Field(description="After a quota or set-up error.")


class ListingFilter(Input):
    account: Slug | None = None
    gpu_type: Slug | None = None


class ListingChange(Input):
    override_micros_per_hour: HourlyPrice | None = Field(None, description="Null goes back to the cloud's price.")
    enabled: bool | None = None
    all_zones: bool = Field(False, description="Also change this machine type's other zones in this market.")


class Rental(Resource):
    id: str
    account: str
    pool: str
    machine_type: str
    region: str
    zone: str
    market: str
    gpu_type: str
    gpus: int
    state: str = Field(description="`ordered`, `launching`, `booting`, `serving`, `terminating` or `ended`.")
    reason: str
    taken_back: bool = Field(description="Whether the spot market has taken it back, or has given notice.")
    machine_id: str | None
    node_id: str | None
    for_tenant: str | None = Field(description="Null if it was rented ahead of demand.")
    micros_per_hour: int
    cost_micros: int = Field(description="Our estimate: the price when it was rented, by the second, 60 s at least.")
    ordered_at: datetime
    launched_at: datetime | None
    joined_at: datetime | None
    ended_at: datetime | None
    simulated: bool


class RentalFilter(Input):
    active: bool | None = None


class Release(Input):
    force: bool = Field(False, description="Even if workloads run on it or keep their files there.")


class Scaling(Resource):
    pool: str
    mode: str = Field(description="`predictive` or `reactive`.")
    eagerness: float = Field(description="0 pays least, and 1 waits least.")
    max_nodes: int
    max_node_micros_per_hour: int | None = Field(description="No dearer node is rented.")
    max_micros_per_hour: int | None = Field(description="Of all rented nodes together.")
    max_micros_per_month: int | None
    shutdown_after_s: int = Field(description="A node that loses the server for this long shuts itself down.")
    keep_files_s: int | None = Field(description="How long stopped workloads' files keep a node. Null: for ever.")
    nodes: int
    micros_per_hour: int
    month_micros: int


class ScalingChange(Input):
    """Null lifts a cap."""

    mode: Literal["predictive", "reactive"] | None = None
    eagerness: float | None = Field(None, ge=0, le=1)
    max_nodes: int | None = Field(None, ge=0, le=100_000)
    max_node_micros_per_hour: Cap | None = None
    max_micros_per_hour: Cap | None = None
    max_micros_per_month: Cap | None = None
    shutdown_after_s: int | None = Field(None, ge=60, le=30 * 86_400)
    keep_files_s: int | None = Field(None, ge=0, le=365 * 86_400)


class Alert(Resource):
    id: str
    kind: str = Field(description="quota, setup, unanswered, cap, spend, join, orphan, terminate, kept or gpu.")
    text: str
    first_at: datetime
    last_at: datetime


class ReportOptions(Input):
    pool: Slug = "default"
    days: int = Field(7, ge=1, le=92)


class DemandOptions(Input):
    pool: Slug = "default"
    span: Span = "day"


class DemandPoint(Resource):
    """Of the GPU types that can be rented."""

    at: datetime
    demand_gpus: float = Field(description="In use, or waiting only for room.")
    forecast_gpus: float | None = Field(description="What was foretold for this moment, a boot's time before it.")
    owned_gpus: float = Field(description="Of every type.")
    rented_gpus: float


class Demand(Resource):
    pool: str
    points: list[DemandPoint]
    simulated: bool


class CloudDay(Resource):
    day: date
    cost_micros: int
    revenue_micros: int = Field(description="What tenants were charged for their time on rented nodes.")
    spot_saving_micros: int = Field(description="Against the same nodes on demand.")


class Report(Resource):
    pool: str
    days: list[CloudDay]
    cost_micros: int
    revenue_micros: int
    spot_saving_micros: int
    simulated: bool
