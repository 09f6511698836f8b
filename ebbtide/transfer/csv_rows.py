"""Rows from CSV as spreadsheets save it: with any of their separators, and with titles and gaps."""

import csv
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice, repeat
from typing import TextIO

from ebbtide.domain.draft import Draft
from ebbtide.transfer.rows import (
    MAX_ROW_CHARS,
    TIME_FIELDS,
    BadRow,
    Options,
    Row,
    field_name,
    require_decoded,
)

MAX_TITLE_LINES = 20
_SEPARATORS = ",;\t|"
# A lone column has no separator, so its commas are text. No line that reaches the parser has a NUL.
_NO_SEPARATOR = "\0"
_KNOWN = {*Draft.model_fields, *TIME_FIELDS, "role", "id"}


def read(file: TextIO, options: Options) -> Iterator[Row]:
    csv.field_size_limit(MAX_ROW_CHARS)
    lines = _lines(file)
    top = list(islice(lines, MAX_TITLE_LINES + 1))
    above, separator = _find_header(top, options)
    records = _records(chain(top[above:], lines), separator, above)
    line, header = next(records)
    header = [heading.strip() for heading in header]
    names = [field_name(heading) for heading in header if heading]
    if len(set(names)) < len(names):
        raise BadRow(line, "two columns have the same name. Rename one.")
    for line, cells in records:
        if not any(map(str.strip, cells)) or [cell.strip() for cell in cells] == header:
            continue
        if any(map(str.strip, cells[len(header) :])):
            raise BadRow(
                line,
                f"it has {len(cells)} cells, and the header has {len(header)}. "
                "Put quotes around a cell that holds the separator.",
            )
        if len(cells) == 1 < len(names):
            raise BadRow(line, "it has no separator. Add the other cells, or remove it if it is a footer.")
        headings = (heading or f"column {place}" for place, heading in enumerate(header, start=1))
        yield Row(line, dict(zip(headings, chain(map(str.strip, cells), repeat("")), strict=False)))


def _lines(file: TextIO) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: file.readline(MAX_ROW_CHARS), ""), start=1):
        if len(line) == MAX_ROW_CHARS:
            raise BadRow(number, f"it has over {MAX_ROW_CHARS:,} characters. Split it.")
        require_decoded(line, number)
        yield line


def _find_header(top: list[str], options: Options) -> tuple[int, str]:
    """The lines above the header, and the separator. A title may read "Memory" too, so the fullest wins."""
    candidates = []
    for above, line in enumerate(top):
        for separator in _SEPARATORS:
            with suppress(csv.Error):
                cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
                names = {field_name(cell) for cell in cells} - {""}
                if names.intersection(options.text_fields):
                    rank = (len(names & {*_KNOWN, *options.text_fields}), len(names), -above)
                    candidates.append((rank, above, separator if len(cells) > 1 else _NO_SEPARATOR))
    if not candidates:
        raise BadRow(
            1,
            "this is neither JSON, which starts with { or [ and has no comment or code fence, "
            f"nor CSV with a column named {' or '.join(options.text_fields)}. "
            "Add a header row, name the column with --text-field, or use --format markdown.",
        )
    return max(candidates)[1:]


def _records(lines: Iterable[str], separator: str, above: int) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = above + 1
    try:
        for cells in reader:
            yield line, cells
            line = above + reader.line_num + 1
    except csv.Error:
        raise BadRow(
            line, 'a quoted cell does not end. Close it, and write a quote inside it as "".'
        ) from None
