"""The SDK's clients for one account."""

import threading
import time
from functools import cache
from typing import TYPE_CHECKING, Any, cast

import boto3
from botocore.config import Config

from gpuaas.protocol.clouds import AwsKeys, AwsSettings
from provisioning.clouds.providers.aws.errors import calling

if TYPE_CHECKING:
    from mypy_boto3_ec2 import EC2Client
    from mypy_boto3_pricing import PricingClient
    from mypy_boto3_ssm import SSMClient
    from mypy_boto3_sts import STSClient

# Assuming a role and then launching must fit well inside a worker's lease on the rental.
CONNECT_TIMEOUT_S = 3
READ_TIMEOUT_S = 15
_ROLE_KEPT_S = 1800  # of the hour that its credentials last

_session_lock = threading.Lock()  # clients can be shared between threads, but not the session that makes them


@cache
def _session() -> boto3.Session:
    """One for the process, because each reads EC2's large API description anew."""
    return boto3.Session()


class Clients:
    """Nothing is contacted until a client is asked for."""

    def __init__(self, settings: AwsSettings, keys: AwsKeys | None, *, attempts: int) -> None:
        self._settings, self._attempts = settings, attempts
        # With keys in hand the SDK never looks at its credential chain, which ends at the metadata address.
        self._own = {f"aws_{name}": value for name, value in keys.model_dump().items()} if keys else {}
        self._credentials = self._own
        self._assumed_at: float | None = None
        self._clients: dict[tuple[str, str], Any] = {}

    def ec2(self, region: str) -> "EC2Client":
        return cast("EC2Client", self._client("ec2", region))

    def ssm(self, region: str) -> "SSMClient":
        return cast("SSMClient", self._client("ssm", region))

    def sts(self) -> "STSClient":
        return cast("STSClient", self._client("sts", self._settings.regions[0]))

    def pricing(self, region: str) -> "PricingClient":
        """For that region's prices. The service itself runs in only a few regions."""
        return cast("PricingClient", self._client("pricing", "cn-northwest-1" if in_china(region) else "us-east-1"))

    def _client(self, service: str, region: str) -> Any:
        role = self._settings.role_arn
        if role and (self._assumed_at is None or time.monotonic() - self._assumed_at > _ROLE_KEPT_S):
            self._assume(role)
        if (service, region) not in self._clients:
            self._clients[service, region] = self._new_client(service, region, self._credentials)
        return self._clients[service, region]

    def _assume(self, role: str) -> None:
        external_id = {"ExternalId": self._settings.external_id} if self._settings.external_id else {}
        with calling("sts:AssumeRole"):
            sts = self._new_client("sts", self._settings.regions[0], self._own)
            granted = sts.assume_role(RoleArn=role, RoleSessionName="gpuaas", **external_id)["Credentials"]
            self._credentials = {
                "aws_access_key_id": granted["AccessKeyId"],
                "aws_secret_access_key": granted["SecretAccessKey"],
                "aws_session_token": granted["SessionToken"],
            }
        self._assumed_at, self._clients = time.monotonic(), {}

    def _new_client(self, service: Any, region: str, credentials: dict[str, Any]) -> Any:
        config = Config(
            connect_timeout=CONNECT_TIMEOUT_S,
            read_timeout=READ_TIMEOUT_S,
            retries={"mode": "standard", "total_max_attempts": self._attempts},
            # "auto", which the environment could ask for, consults the metadata address.
            defaults_mode="standard",  # type: ignore[arg-type]
        )
        with _session_lock:
            return _session().client(service, region, config=config, **credentials)


def in_china(region: str) -> bool:
    return region.startswith("cn-")
