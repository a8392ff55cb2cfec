"""Cursor paging by primary key: a page costs the same at any depth, and new rows never shift it."""

from typing import TypeVar

from django.db.models import IntegerField, Model, QuerySet

from gpuaas.common.errors import Invalid

M = TypeVar("M", bound=Model)


def page(rows: QuerySet[M], cursor: str | None, limit: int) -> tuple[list[M], str | None]:
    """The rows after the cursor and the next cursor, if any. Newest first, unless `rows` is ordered by "pk"."""
    oldest_first = tuple(rows.query.order_by) == ("pk",)
    if cursor is not None:
        numbered = isinstance(rows.model._meta.pk, IntegerField)
        if not (cursor.isascii() and cursor.isprintable()) or (
            numbered and not (cursor.isdigit() and len(cursor) < 19)
        ):
            raise Invalid({"cursor": "This is not a cursor of this list. Follow `next` as it is given."})
        rows = rows.filter(pk__gt=cursor) if oldest_first else rows.filter(pk__lt=cursor)
    found = list(rows.order_by("pk" if oldest_first else "-pk")[: limit + 1])
    return found[:limit], str(found[limit - 1].pk) if len(found) > limit else None
