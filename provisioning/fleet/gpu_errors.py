"""What an error of a GPU means."""

from django.conf import settings

from gpuaas.protocol.node import GpuError

OFF_THE_BUS = 79
_KINDS = {"ecc": "an uncorrectable ECC error", "row_remap": "a failed row remap", "lost": "that it no longer answers"}
_PROGRAM_BUGS = {13: "graphics engine exception", 31: "memory page fault", 43: "stopped processing"}
_TIMEOUTS = {46: "timeout", 109: "context switch timeout", 119: "GSP timeout", 120: "GSP error"}
_ENDS_PROGRAMS = {68: "video decoder exception", 94: "contained ECC error"}
_OF_HARDWARE = {48: "double-bit ECC error", 74: "NVLink error", 79: "fallen off the bus", 95: "uncontained ECC error"}
_XID_NAMES = _PROGRAM_BUGS | _TIMEOUTS | _ENDS_PROGRAMS | _OF_HARDWARE


def describe(error: GpuError) -> str:
    """It follows "the GPU reported"."""
    if error.kind != "xid":
        return _KINDS[error.kind]
    if error.xid is None:
        return "an Xid with no number"
    return f"Xid {error.xid} ({_XID_NAMES[error.xid]})" if error.xid in _XID_NAMES else f"Xid {error.xid}"


def is_fatal(error: GpuError) -> bool:
    return error.kind != "xid" or error.xid in settings.FATAL_XIDS


def can_be_provoked(error: GpuError) -> bool:
    """On a sound card, by what runs on it."""
    return error.kind == "xid" and error.xid in _PROGRAM_BUGS | _TIMEOUTS


def advice_to_tenant(error: GpuError) -> str:
    """For one that leaves the card in service. There is none if it does not concern the program."""
    if can_be_provoked(error):
        return "That is most often a bug in a program on it."
    return "That ends the program, and leaves the GPU usable." if error.xid in _ENDS_PROGRAMS else ""
