"""Gives this process a container's files, limits and rights, and no more.

It stays out of the container's process namespace. So the container cannot see, signal or trace it, and the
container's /proc has no `self` that would lead to its descriptors or its program.
"""

import ctypes
import os
import sys
from pathlib import Path

_libc = ctypes.CDLL(None, use_errno=True)
_CGROUPS = Path("/sys/fs/cgroup")
_V1_CONTROLLERS = {"cpu", "devices", "memory"}
_FILE_CAPABILITIES = 0b11011  # CHOWN, DAC_OVERRIDE, FOWNER and FSETID, if the container has them
_CAPABILITY_VERSION = 0x20080522
_PR_SET_DUMPABLE, _PR_SET_KEEPCAPS, _PR_SET_NO_NEW_PRIVS = 4, 8, 38


def confine(process_fd: int) -> None:
    """`process_fd` is the open /proc/PID of the container's first process."""
    # From here on any path may be the tenant's, so nothing may be imported.
    sys.meta_path.clear()
    sys.path.clear()
    _join_cgroups(read_entry(process_fd, "cgroup"))
    is_remapped = not os.path.samestat(os.stat("ns/user", dir_fd=process_fd), Path("/proc/self/ns/user").stat())
    root_fd = os.open("root", os.O_RDONLY | os.O_DIRECTORY, dir_fd=process_fd)
    enter_namespace(process_fd, "mnt")
    os.fchdir(root_fd)
    os.chroot(".")
    if is_remapped:
        enter_namespace(process_fd, "user")
    lines = read_entry(process_fd, "status").split("\n")  # after that, since its ids depend on who reads it
    os.closerange(3, max(process_fd, root_fd) + 1)
    _become({name: values.split() for name, _, values in (line.partition(":") for line in lines)})


def read_entry(process_fd: int, name: str) -> str:
    with os.fdopen(os.open(name, os.O_RDONLY, dir_fd=process_fd), "rb") as entry:
        return entry.read().decode(errors="replace")


def enter_namespace(process_fd: int, kind: str) -> None:
    namespace_fd = os.open(f"ns/{kind}", os.O_RDONLY, dir_fd=process_fd)
    try:
        _check(_libc.setns(namespace_fd, 0))
    finally:
        os.close(namespace_fd)


def _join_cgroups(listing: str) -> None:
    """They hold the container's limits, and its list of allowed devices."""
    is_v2 = (_CGROUPS / "cgroup.controllers").exists()
    for line in listing.splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers if is_v2 else _V1_CONTROLLERS & set(controllers.split(",")):
            (_CGROUPS / controllers / path.lstrip("/") / "cgroup.procs").write_bytes(b"0")


def _become(status: dict[str, list[str]]) -> None:
    uid, gid = int(status["Uid"][1]), int(status["Gid"][1])
    capabilities = int(status["CapEff"][0], 16) & _FILE_CAPABILITIES
    _prctl(_PR_SET_KEEPCAPS, 1)
    os.setgroups([int(group) for group in status["Groups"]])
    os.setresgid(gid, gid, gid)
    os.setresuid(uid, uid, uid)
    header = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION, 0)
    _check(_libc.capset(header, (ctypes.c_uint32 * 6)(capabilities, capabilities)))  # effective and permitted
    _prctl(_PR_SET_NO_NEW_PRIVS, 1)
    _prctl(_PR_SET_DUMPABLE, 0)


def _prctl(option: int, value: int) -> None:
    _check(_libc.prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0))))


def _check(result: int) -> None:
    if result != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
