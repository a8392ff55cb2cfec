"""How a route is declared.

A handler takes `actor` and the path's parameters. It may take a `body` and a `query`, whose annotations say how to
parse them. It returns anything that its `reply` can be read from.

A handler may run inside a transaction, so it never calls another service. It stores what is to be done, and the
route's `finish` does it after the commit. `finish` takes the stored thing's id, and returns what the reply is read
from. It runs again whenever the request is replayed, so that a retry completes what a crash left half done.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar, get_type_hints

from gpuaas.protocol.fields import Input
from gpuaas.protocol.resource import Resource
from gpuaas.protocol.tenants import Scope

Handler = TypeVar("Handler", bound=Callable[..., Any])
Present = Callable[[list[Any]], Sequence[Any]]


@dataclass(frozen=True)
class Route:
    method: str
    path: str  # "workloads/{workload_id}/stop"
    needs: Scope | None  # None: any caller with a valid key
    reply: type[Resource] | None
    handler: Callable[..., Any]
    section: str
    status: int = 200
    present: Present | None = None  # set on lists: turns one page of rows into what `reply` is read from
    media_type: str | None = None  # what the handler may answer with, instead of JSON
    finish: Callable[[str], Any] | None = None

    @cached_property
    def body(self) -> type[Input] | None:
        return get_type_hints(self.handler).get("body")

    @cached_property
    def query(self) -> type[Input] | None:
        return get_type_hints(self.handler).get("query")


@dataclass
class Routes:
    section: str
    declared: list[Route] = field(default_factory=list)

    def __call__(
        self, line: str, needs: Scope | None, reply: type[Resource] | None = None, **options: Any
    ) -> Callable[[Handler], Handler]:
        """`line` is a method and a path: "POST workloads". No route can be declared without saying what it `needs`."""
        method, path = line.split()
        if reply is None and "media_type" not in options:
            options["status"] = 204

        def declare(handler: Handler) -> Handler:
            self.declared.append(Route(method, path, needs, reply, handler, self.section, **options))
            return handler

        return declare

    def paged(
        self, line: str, needs: Scope | None, reply: type[Resource], present: Present = list, **options: Any
    ) -> Callable[[Handler], Handler]:
        """A list. The handler returns a queryset, and the route answers with one page of it."""
        return self(line, needs, reply, present=present, **options)
