"""Reads a request's form into the types that the SDK declares for it, and refuses whatever they do not allow."""

import importlib
import re
from contextlib import suppress
from functools import cache
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints
from urllib.parse import parse_qsl

from gpuaas.server.demo.stripe.account import Object
from gpuaas.server.demo.stripe.errors import ApiError


def parse(form: str, declared_as: str) -> Object:
    """`declared_as` names a class under `stripe.params`. The SDK is loaded only now, to spare the demo's start."""
    nested: Object = {}
    for name, value in parse_qsl(form, keep_blank_values=True):
        *path, last = re.findall(r"[^\[\]]+", name)
        within = nested
        for step in path:
            within = within.setdefault(step, {})
        within[last] = value
    module, _, name = f"stripe.params.{declared_as}".rpartition(".")
    parsed: Object = _read(nested, getattr(importlib.import_module(module), name), "")
    return parsed


def _read(value: Any, hint: Any, name: str) -> Any:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        for each in arguments[:-1]:
            with suppress(ApiError):
                return _read(value, each, name)
        return _read(value, arguments[-1], name)
    if isinstance(value, dict):
        if origin is list:
            return [_read(each, arguments[0], f"{name}[{index}]") for index, each in value.items()]
        if origin is dict:
            return {key: _read(each, arguments[1], f"{name}[{key}]") for key, each in value.items()}
        if hasattr(hint, "__required_keys__"):
            return _read_fields(value, hint, name)
    elif hint is str or (origin is Literal and value in arguments):
        return value
    elif hint is int and value.isdecimal():
        return int(value)
    elif hint is bool and value in ("true", "false"):
        return value == "true"
    raise ApiError(400, f"Invalid value for {name}", param=name)


def _read_fields(value: Object, hint: Any, name: str) -> Object:
    fields = _fields(hint)
    named = {key: f"{name}[{key}]" if name else key for key in (*value, *hint.__required_keys__)}
    for key, path in named.items():
        if key not in fields:
            raise ApiError(400, f"Received unknown parameter: {path}", code="parameter_unknown", param=path)
        if key not in value:
            raise ApiError(400, f"Missing required param: {path}", code="parameter_missing", param=path)
    return {key: _read(each, fields[key], named[key]) for key, each in value.items()}


@cache
def _fields(hint: Any) -> dict[str, Any]:
    """Without the SDK's own options, which it declares among the parameters but never sends."""
    from stripe import RequestOptions

    declared = {key: each for key, each in hint.__annotations__.items() if key not in RequestOptions.__annotations__}
    return get_type_hints(type(hint.__name__, (), {"__annotations__": declared, "__module__": hint.__module__}))
