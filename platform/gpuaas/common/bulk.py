"""Writes of thousands of rows. Django's own spend more time on building the statement than PostgreSQL on running it."""

from collections.abc import Collection, Sequence

from django.db import connection
from django.db.models import Model


def insert(model: type[Model], rows: Collection[Model]) -> None:
    """With COPY. Each row has its id already, and only fields of plain types."""
    if not rows:
        return
    fields = model._meta.concrete_fields
    columns = ", ".join(f'"{field.column}"' for field in fields)
    statement = f"COPY {model._meta.db_table} ({columns}) FROM STDIN"
    with connection.cursor() as cursor, connection.wrap_database_errors, cursor.copy(statement) as copy:
        for row in rows:
            values = vars(row)
            copy.write_row([values[field.attname] for field in fields])


def execute(statement: str, rows: Sequence[tuple[object, ...]]) -> None:
    """The statement is given each column as an array, to `unnest`."""
    if rows:
        with connection.cursor() as cursor:
            cursor.execute(statement, [list(column) for column in zip(*rows, strict=True)])
