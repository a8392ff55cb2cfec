"""What AWS's errors mean for a rental."""

from collections.abc import Iterator
from contextlib import contextmanager

from botocore import exceptions as sdk
from botocore.parsers import ResponseParserError

from provisioning.clouds.providers.base import CloudError, Fault

_FAULTS = {
    Fault.CAPACITY: {
        "InsufficientCapacity",
        "InsufficientFreeAddressesInSubnet",
        "InsufficientHostCapacity",
        "InsufficientInstanceCapacity",
        "InsufficientVolumeCapacity",
        "ReservationCapacityExceeded",
        "SpotMaxPriceTooLow",
        "UnfulfillableCapacity",
        "Unsupported",
    },
    Fault.QUOTA: {"MaxFleetCountExceeded", "MaxSpotInstanceCountExceeded"},
    Fault.THROTTLE: {
        "EC2ThrottledException",
        "RequestLimitExceeded",
        "RequestResourceCountExceeded",
        "RequestThrottled",
        "Throttling",
        "ThrottlingException",
        "TooManyRequestsException",
    },
    # The first two say that an earlier request with this token did make a machine.
    Fault.UNKNOWN: {"IdempotentInstanceTerminated", "IdempotentParameterMismatch", "RequestTimeout"},
}
_DENIALS = {"AccessDenied", "AccessDeniedException", "UnauthorizedOperation"}
_NEVER_SENT = (
    sdk.CredentialRetrievalError,
    sdk.InvalidRegionError,
    sdk.NoCredentialsError,
    sdk.ParamValidationError,
    sdk.PartialCredentialsError,
    sdk.ProfileNotFound,
)


@contextmanager
def calling(action: str, *, harmless: str | None = None) -> Iterator[None]:
    """Turns whatever the SDK raises into a `CloudError`. `action` is IAM's name, and `harmless` a code to let pass."""
    try:
        yield
    except sdk.ClientError as error:
        code = error.response.get("Error", {}).get("Code", "")
        if code != harmless:
            status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 500)
            message = error.response.get("Error", {}).get("Message") or ""
            raise CloudError(_fault(code, status), _refusal(action, code, message)) from None
    except sdk.NoCredentialsError:
        detail = "This server has no AWS identity of its own. Give the account keys, or give the server a role."
        raise CloudError(Fault.SETUP, detail) from None
    except _NEVER_SENT as error:
        raise CloudError(Fault.SETUP, f"{action} could not be sent: {_gist(str(error))}") from None
    except (sdk.BotoCoreError, ResponseParserError, KeyError) as error:
        raise CloudError(Fault.UNKNOWN, f"AWS gave no usable answer to {action}: {_gist(str(error))}") from None


def _fault(code: str, status: int) -> Fault:
    # The code comes first: EC2 reports a lack of capacity with status 500, and throttling with 503.
    for fault, codes in _FAULTS.items():
        if code in codes:
            return fault
    if status == 429:
        return Fault.THROTTLE
    if status == 408 or not 400 <= status < 500:
        return Fault.UNKNOWN
    return Fault.QUOTA if code.endswith("LimitExceeded") else Fault.SETUP


def _refusal(action: str, code: str, message: str) -> str:
    advice = " Allow it in the account's IAM policy." if code in _DENIALS else ""
    return f"AWS answered {action} with {code}. {_gist(message)}".rstrip() + advice


def _gist(message: str) -> str:
    """The later lines of a signature error quote the whole request, session token included."""
    first = message.partition("\n")[0].partition("Encoded authorization failure message")[0].strip()[:400]
    return first if first.endswith(".") or not first else f"{first}."
