"""Any call can fail: a card may lack the feature, and a driver the function."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import pynvml

from gpuaas.agent.errors import AgentError

T = TypeVar("T")
Handle = Any

GONE = (pynvml.NVMLError_GpuIsLost, pynvml.NVMLError_ResetRequired)


def ask(question: Callable[..., T], *arguments: object) -> T | None:
    try:
        return question(*arguments)
    except pynvml.NVMLError:
        return None


@contextmanager
def insisting() -> Iterator[None]:
    try:
        yield
    except pynvml.NVMLError as error:
        raise AgentError(f'the driver answered "{error}".') from None
