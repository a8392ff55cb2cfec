import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from django.core.management import BaseCommand, CommandError, CommandParser

from billing.exports.files import finance_file
from gpuaas.common.errors import Refusal
from gpuaas.common.parsing import parse_query
from gpuaas.protocol.exports import FinanceExport
from tenants.access import all_tenants


class Command(BaseCommand):
    help = "Writes what `GET finance/export` answers, with its parameters as options."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--output", type=Path, help="By default, standard output.")
        for name, field in FinanceExport.model_fields.items():
            parser.add_argument(_option(name), help=field.description)

    def handle(self, *args: Any, output: Path | None, **options: Any) -> None:
        given = {name: options[name] for name in FinanceExport.model_fields if options[name] is not None}
        if output and output.suffix.lower() == ".xlsx":
            given.setdefault("format", "xlsx")
        if given.get("format") == "xlsx" and not output and sys.stdout.isatty():
            raise CommandError("A workbook is not text. Name a file for it with --output.")
        try:
            with all_tenants():
                chunks = finance_file(parse_query(FinanceExport, given)).chunks
        except Refusal as refusal:
            faults = " ".join(f"{_option(name)}: {text}" for name, text in refusal.fields.items())
            raise CommandError(faults or refusal.detail) from None
        try:
            _save(chunks, output) if output else _print(chunks)
        except OSError as error:
            raise CommandError(f"Cannot write {output or 'the export'}: {error.strerror}.") from None


def _option(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _save(chunks: Iterable[bytes], path: Path) -> None:
    """Half an export looks like a whole one, so a file gets its name last. A pipe or a device is written as it is."""
    path = path.resolve() if path.is_file() else path
    draft = path if path.exists() and not path.is_file() else path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with draft.open("wb") as file:
            file.writelines(chunks)
        if draft != path:
            draft.replace(path)
    finally:
        if draft != path:
            draft.unlink(missing_ok=True)


def _print(chunks: Iterable[bytes]) -> None:
    try:
        sys.stdout.buffer.writelines(chunks)
        sys.stdout.buffer.flush()
    except BrokenPipeError:  # `head` has seen enough. Python would complain again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
