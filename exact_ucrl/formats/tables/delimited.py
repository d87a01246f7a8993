"""Reading a text table. A cell becomes a number only if nothing of its meaning is lost."""

import contextlib
import csv
import io
import itertools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from exact_ucrl.core.errors import InputError
from exact_ucrl.formats.tables.header import (
    FLAG_ROLES,
    LABEL_ROLES,
    Header,
    find_header,
    role_of,
    split,
)
from exact_ucrl.formats.tables.text import decimal_mark, open_bytes, open_text, reading

_CELLS_THAT_SHOW_THE_MARK = 1000


class Text(NamedTuple):
    """The columns by role, with the header and the decimal mark that the file shows."""

    frame: pd.DataFrame
    header: Header
    mark: str


def records(path: Path, header: Header) -> Iterator[tuple[int, list[str]]]:
    """The line and cells of each record below the header. Slow: for messages and untidy files."""
    with open_text(path) as file:
        lines = itertools.chain(itertools.islice(file, header.line, None), ["\n", "."])
        reader = split(lines, header.separator)
        numbered = ((header.line + reader.line_num, cells) for cells in reader)
        # The added "." is the last record, unless an open quotation has swallowed it.
        previous = next(numbered)
        for record in numbered:
            if len(previous[1]) > 1 or "".join(previous[1]).strip():
                yield previous
            previous = record
        if previous[1] != ["."]:
            raise InputError(f"{path}: a quotation mark is never closed")


def _tidied(path: Path, header: Header) -> bytes:
    """The records, each with one separator between its cells and as many as the header has."""
    width, text = len(header.names), io.StringIO()
    writer = csv.writer(text, delimiter=header.separator)
    for line, cells in records(path, header):
        if "".join(cells[width:]).strip():
            raise InputError(
                f"{path}, line {line}: more cells than the header's {width}; "
                f"a cell that holds {header.separator!r} needs quotes"
            )
        writer.writerow(cells[:width] + [""] * (width - len(cells)))
    if not text.tell():
        raise InputError(f"{path} has a header and no rows")
    return text.getvalue().encode()


def _parse(content: bytes, header: Header) -> pa.Table:
    """The columns that have a role, as text."""
    names = [str(i) for i in range(len(header.names))]
    wanted = {names[i]: pa.string() for i in header.roles.values()}
    table = pyarrow.csv.read_csv(
        pa.BufferReader(content),
        pyarrow.csv.ReadOptions(column_names=names),
        pyarrow.csv.ParseOptions(delimiter=header.separator, newlines_in_values=b'"' in content),
        pyarrow.csv.ConvertOptions(column_types=wanted, include_columns=list(wanted)),
    )
    return table.rename_columns(list(header.roles))


def _cells(path: Path, header: Header) -> pa.Table:
    with io.TextIOWrapper(open_bytes(path), "latin-1", newline="") as text:  # a byte a character
        above = sum(map(len, itertools.islice(text, header.line)))
    with open_bytes(path) as file:
        file.seek(above)
        content = file.read()
    # Arrow would take a quotation mark after a blank as text, and let an open one run to the end.
    if b'"' not in content or (content.count(b'"') % 2 == 0 and b' "' not in content):
        with contextlib.suppress(pa.ArrowInvalid):  # rows of several lengths
            return _parse(content, header)
    return _parse(_tidied(path, header), header)


def cast(cells: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray | None:
    """The cells as that type, or None. Arrow is slow to fail, so the first cells go first."""
    try:
        pc.cast(cells[:16], kind)
        return pc.cast(cells, kind)
    except pa.ArrowInvalid:
        return None


def _typed(role: str, cells: pa.ChunkedArray) -> pa.ChunkedArray | None:
    """Flags, numbers or ids, or None if a cell is no such thing, or is a name such as 012."""
    if role in FLAG_ROLES:
        return cast(cells, pa.bool_())
    if role not in LABEL_ROLES:
        return cast(cells, pa.float64())
    zeros = cells.filter(pc.or_(pc.starts_with(cells, "0"), pc.starts_with(cells, "-0")))
    return None if pc.any(pc.not_equal(zeros, "0")).as_py() else cast(cells, pa.int64())


def read_text(
    path: Path, required: Sequence[str], optional: Sequence[str], chosen: Mapping[str, str]
) -> Text:
    """Read the columns that play the given roles. Unless the mark is a point, all stay text."""
    try:
        with reading(path):
            header = find_header(path, required, optional, chosen)
            cells = _cells(path, header)
    except csv.Error as error:
        raise InputError(f"{path} is not a table: {error}") from None
    numeric = [key for key in header.roles if role_of(key) not in LABEL_ROLES]
    head = cells.select(numeric).slice(0, _CELLS_THAT_SHOW_THE_MARK).to_pydict()
    mark = decimal_mark(set().union(*head.values()), header.separator)
    columns = {}
    for key in header.roles:
        typed = _typed(role_of(key), cells[key]) if mark == "." else None
        columns[key] = (cells[key].dictionary_encode() if typed is None else typed).to_pandas()
    return Text(pd.DataFrame(columns, copy=False), header, mark)
