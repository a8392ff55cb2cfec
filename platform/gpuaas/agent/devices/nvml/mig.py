"""A slice is a GPU instance, filled by one compute instance. It is found again by its profile and its start."""

import ctypes
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import pynvml

from gpuaas.agent.devices.nvml.calls import Handle, ask
from gpuaas.agent.errors import AgentError
from gpuaas.protocol.node import MOST_MIG_PLACES, MigProfile, Slice

_PLAIN_NAME = re.compile(r"(?:MIG )?(\d{1,2}g\.\d{1,4}gb)")
_NO_SUCH_PROFILE = (pynvml.NVMLError_NotSupported, pynvml.NVMLError_InvalidArgument, pynvml.NVMLError_FunctionNotFound)


def profiles(card: Handle) -> list[MigProfile]:
    """Only those that nothing but their places limits. A card has one set of media engines for "+me", for instance."""
    plain: dict[str, Any] = {}
    found = []
    with suppress(pynvml.NVMLError):
        for name, info in _plain_profiles(card):
            plain.setdefault(name, info)
    for name, info in plain.items():
        places = ask(_placements, card, info.id) or []
        if places and info.instanceCount >= _most_at_once(places):
            profile = MigProfile(
                name=name,
                memory_mib=info.memorySizeMB,
                compute_slices=info.sliceCount,
                size=places[0].size,
                starts=sorted(place.start for place in places),
            )
            found.append(profile)
    return sorted(found, key=lambda profile: (profile.compute_slices, profile.size))


def find(card: Handle, part: Slice) -> Handle | None:
    if (profile := _profile(card, part.profile)) is None:
        return None
    instances = _listed(pynvml.nvmlDeviceGetGpuInstances, card, profile.id, pynvml.c_nvmlGpuInstance_t)
    return next((each for each in instances if pynvml.nvmlGpuInstanceGetInfo(each).placement.start == part.start), None)


def make(card: Handle, part: Slice) -> str:
    if (profile := _profile(card, part.profile)) is None:
        raise AgentError("the card has no such profile.")
    place = next((place for place in _placements(card, profile.id) if place.start == part.start), None)
    if place is None:
        raise AgentError("the profile cannot start there.")
    instance = pynvml.nvmlDeviceCreateGpuInstanceWithPlacement(card, profile.id, ctypes.byref(place))
    filling = [each for each in _compute_profiles(instance) if each.sliceCount == profile.sliceCount]
    if not filling:
        raise AgentError("the driver has no compute instance that fills it.")
    pynvml.nvmlGpuInstanceCreateComputeInstance(instance, max(filling, key=lambda each: each.multiprocessorCount).id)
    if (device := device_of(card, pynvml.nvmlGpuInstanceGetInfo(instance).id)) is None:
        raise AgentError("the driver does not list it.")
    return str(pynvml.nvmlDeviceGetUUID(device))


def destroy(instance: Handle) -> None:
    listing, kind = pynvml.nvmlGpuInstanceGetComputeInstances, pynvml.c_nvmlComputeInstance_t
    for profile in _compute_profiles(instance):
        for compute in _listed(listing, instance, profile.id, kind):
            pynvml.nvmlComputeInstanceDestroy(compute)
    pynvml.nvmlGpuInstanceDestroy(instance)


def device_of(card: Handle, instance_id: int) -> Handle | None:
    for index in range(pynvml.nvmlDeviceGetMaxMigDeviceCount(card)):
        device = ask(pynvml.nvmlDeviceGetMigDeviceHandleByIndex, card, index)
        if device and ask(pynvml.nvmlDeviceGetGpuInstanceId, device) == instance_id:
            return device
    return None


def _plain_profiles(card: Handle) -> Iterator[tuple[str, Any]]:
    """A failure is raised last. Passed over, it would make a slice that is still there look destroyed."""
    failure = None
    for index in range(pynvml.NVML_GPU_INSTANCE_PROFILE_COUNT):
        try:
            info = pynvml.nvmlDeviceGetGpuInstanceProfileInfo(card, index)
        except _NO_SUCH_PROFILE:
            continue
        except pynvml.NVMLError as error:
            failure = error
            continue
        if name := _PLAIN_NAME.fullmatch(info.name):
            yield name[1], info
    if failure:
        raise failure


def _profile(card: Handle, name: str) -> Any:
    return next((info for each, info in _plain_profiles(card) if each == name), None)


def _compute_profiles(instance: Handle) -> list[Any]:
    question, shared = (
        pynvml.nvmlGpuInstanceGetComputeInstanceProfileInfo,
        pynvml.NVML_COMPUTE_INSTANCE_ENGINE_PROFILE_SHARED,
    )
    infos = [ask(question, instance, index, shared) for index in range(pynvml.NVML_COMPUTE_INSTANCE_PROFILE_COUNT)]
    return [info for info in infos if info]


def _placements(card: Handle, profile_id: int) -> list[Any]:
    listing, kind = pynvml.nvmlDeviceGetGpuInstancePossiblePlacements, pynvml.c_nvmlGpuInstancePlacement_t
    return _listed(listing, card, profile_id, kind)


def _listed(listing: Callable[..., object], owner: Handle, profile_id: int, kind: Any) -> list[Any]:
    items, count = (kind * MOST_MIG_PLACES)(), ctypes.c_uint(MOST_MIG_PLACES)
    listing(owner, profile_id, items, ctypes.byref(count))
    return list(items[: count.value])


def _most_at_once(places: list[Any]) -> int:
    count = free_from = 0
    for place in sorted(places, key=lambda place: place.start):
        if place.start >= free_from:
            count, free_from = count + 1, place.start + place.size
    return count
