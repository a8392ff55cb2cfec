"""Reads a list's filters and cursor from the address."""

from dataclasses import dataclass
from typing import Any, TypeVar

from django.db.models import QuerySet
from django.http import HttpRequest

from gpuaas.common import paging
from gpuaas.common.parsing import parse_query
from gpuaas.protocol.fields import Input
from gpuaas.protocol.resource import Paging
from tenants.rest.routes import Present

F = TypeVar("F", bound=Input)
ROWS_PER_PAGE = 25


@dataclass(frozen=True)
class Listing:
    rows: list[Any]
    next_cursor: str | None


def chosen(model: type[F], request: HttpRequest) -> F:
    """Unlike the API, a page ignores blank and unknown parameters: forms send the one, and shared links the other."""
    return parse_query(model, {name: request.GET[name] for name in model.model_fields if request.GET.get(name)})


def listing(request: HttpRequest, rows: QuerySet[Any], present: Present = list) -> Listing:
    found, next_cursor = paging.page(rows, chosen(Paging, request).cursor, ROWS_PER_PAGE)
    return Listing(list(present(found)), next_cursor)
