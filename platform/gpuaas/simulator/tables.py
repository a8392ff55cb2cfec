"""The one reader of tables: it finds the header and the separator, however a spreadsheet saved them."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from gpuaas.simulator.cells import Row
from gpuaas.simulator.decoding import read_text
from gpuaas.simulator.errors import BadInput, bad_line, quoted

_SEPARATORS = ",;\t|"
_MOST_TITLE_LINES = 50
_PADDING = " \t\xa0\u200b\u202f\u3000"
_TEXT_FORMULA = re.compile(r'="([^"]*)"')


@dataclass(frozen=True)
class _Header:
    line: int
    separator: str
    columns: list[str]  # ours by our spelling, and "" for the others


def read_table(
    path: Path, required: Sequence[str], optional: Sequence[str] = (), *, free_text: Sequence[str] = ()
) -> Iterator[Row]:
    """`free_text` names columns that may hold a bare `|`, as in Slurm's output. It is understood if there is one."""
    lines = read_text(path).split("\n")
    header = _find_header(path, lines, required, optional)
    columns, known = header.columns, [(at, name) for at, name in enumerate(header.columns) if name]
    unquoted = header.separator == "|" and bool(free_text) and '"' not in lines[header.line - 1]
    records = _split(lines, header) if unquoted else _parse(path, lines, header)
    free = [at for at, name in known if name in free_text]
    for line, cells in records:
        if unquoted and len(free) == 1 and (extra := len(cells) - len(columns)) > 0:
            at = free[0]
            cells[at : at + extra + 1] = ["|".join(cells[at : at + extra + 1])]
        cells = [_clean(cell) for cell in cells]
        if not any(cells):
            continue
        # A short row is what a truncated file ends with. Only the optional last cell may be left off.
        short = len(cells) <= known[-1][0] and (len(cells) < len(columns) - 1 or known[-1][1] in required or unquoted)
        if short or any(cells[len(columns) :]):
            cause = f"it has {len(cells)} cells, and the header on line {header.line} has {len(columns)}."
            advice = "Mend or remove the line." if short or unquoted else f"Quote values with {header.separator!r}."
            raise bad_line(path, line, f"{cause} {advice}")
        row = {name: cells[at] if at < len(cells) else "" for at, name in known}
        if not all(_key(row[name]) == _key(name) for name in required):  # joined files repeat their header
            yield Row(path, line, row)


def _clean(cell: str) -> str:
    cell = cell.strip(_PADDING)
    formula = _TEXT_FORMULA.fullmatch(cell) if cell.startswith("=") else None
    return formula[1] if formula else cell


def _key(name: str) -> str:
    return "".join(filter(str.isalnum, name)).casefold()


def _find_header(path: Path, lines: list[str], required: Sequence[str], optional: Sequence[str]) -> _Header:
    spelling = {_key(name): name for name in (*required, *optional)}
    declared = re.fullmatch(r'"?sep=(.)"?\W*', lines[0], re.IGNORECASE)
    candidates = [
        _Header(line, separator, [spelling.get(_key(cell), "") for cell in _cells_of(text, separator)])
        for line, text in enumerate(lines[:_MOST_TITLE_LINES], 1)
        for separator in (declared[1] if declared and declared[1] != '"' else "") + _SEPARATORS
    ]
    header = max(candidates, key=lambda each: len(set(required) & set(each.columns)))
    missing = [name for name in required if name not in header.columns]
    if len(missing) == len(required):
        found = next((f"it begins with {quoted(text)}" for text in lines if text.strip()), "it is empty")
        raise BadInput(
            f"{path}, line 1: {found}. It needs a header with the columns {', '.join(required)}, "
            "separated by commas, semicolons, tabs or vertical bars."
        )
    if missing:
        raise bad_line(path, header.line, f"the header lacks {', '.join(missing)}. It needs {', '.join(required)}.")
    for name in filter(None, header.columns):
        if header.columns.count(name) > 1:
            raise bad_line(path, header.line, f"the column {name} appears twice. Remove one.")
    return header


def _cells_of(text: str, separator: str) -> list[str]:
    return next(csv.reader([text[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True), [])


def _split(lines: list[str], header: _Header) -> Iterator[tuple[int, list[str]]]:
    for line, text in enumerate(lines[header.line :], header.line + 1):
        yield line, text.split(header.separator)


def _parse(path: Path, lines: list[str], header: _Header) -> Iterator[tuple[int, list[str]]]:
    body = io.StringIO("\n".join(text.rstrip(" ") for text in lines[header.line :]))
    reader = csv.reader(body, delimiter=header.separator, skipinitialspace=True, strict=True)
    line = header.line + 1
    try:
        for cells in reader:
            yield line, cells
            line = header.line + reader.line_num + 1
    except csv.Error as error:
        raise bad_line(path, line, f"a quote is out of place or never closed ({error}).") from None
