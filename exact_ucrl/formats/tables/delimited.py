"""Reading a text table. A cell becomes a number only if nothing of its meaning is lost."""

import contextlib
import csv
import io
import itertools
import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.dataset
import pyarrow.fs
from numpy.typing import NDArray

from exact_ucrl.core.errors import InputError
from exact_ucrl.formats.tables.header import FLAG_ROLES, LABEL_ROLES, Header, role_of, split
from exact_ucrl.formats.tables.text import (
    GROUPED,
    open_bytes,
    open_text,
    parse_number,
    unpacked_name,
)

_ROWS_THAT_SHOW_THE_MARK = 1000
_BLOCK_BYTES = 1 << 21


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


def _has_plain_quotes(path: Path, header: Header) -> bool:
    """Arrow would take a quotation mark after a blank as text, and let an open one run on."""
    with io.TextIOWrapper(open_bytes(path), "latin-1", newline="") as text:  # a byte a character
        above = sum(map(len, itertools.islice(text, header.line)))
    marks, last_byte = 0, b""
    with open_bytes(path) as file:
        file.seek(above)
        while block := file.read(_BLOCK_BYTES):
            if b'"' in block:
                marks += block.count(b'"')
                if b' "' in last_byte + block:
                    return False
            last_byte = block[-1:]
    return marks % 2 == 0


def cast(cells: pa.Array, *kinds: pa.DataType) -> pa.Array:
    """The cells as the first of these types that holds them all, or else as they are."""
    for kind in kinds:
        with contextlib.suppress(pa.ArrowInvalid):
            cells[:16].cast(kind)  # Arrow is slow to fail
            return cells.cast(kind)
    return cells


def _are_written_plainly(cells: pa.Array) -> bool:
    """Whether these integers are written as Python writes them, and not as 012 or 0x1f."""
    _, offsets, text = cells.buffers()
    starts = np.frombuffer(offsets, np.int32)[cells.offset :][: len(cells) + 1]
    begins_low = np.frombuffer(text, np.uint8).take(starts[:-1]) < ord("1")  # with 0 or a sign
    unusual = cells.filter(begins_low & (np.diff(starts) > 1))
    return unusual.cast(pa.int64()).cast(pa.string()).equals(unusual)


def _typed(role: str, cells: pa.Array) -> pa.Array:
    """Flags, numbers or ids. If a cell is no such thing, or a name such as 012, all stay text."""
    if role in FLAG_ROLES:
        return cast(cells, pa.bool_())
    if role not in LABEL_ROLES:
        return cast(cells, pa.float64())
    ids = cast(cells, pa.int32(), pa.int64())
    return ids if ids is not cells and _are_written_plainly(cells) else cells


def _joined(blocks: Sequence[pa.Array]) -> NDArray[np.generic] | pd.Series:
    """A column, from its blocks. If one of them is text, the others become text again."""
    if blocks and all(block.type != pa.string() for block in blocks):
        return np.concatenate([block.to_numpy(zero_copy_only=False) for block in blocks])
    texts = pa.chunked_array([block.cast(pa.string()) for block in blocks], pa.string())
    return texts.dictionary_encode().to_pandas()


def _parse(source: str | pa.Buffer, above: int, header: Header, mark: str) -> pd.DataFrame:
    """The columns that have a role. Arrow's threads parse ahead while each block is typed here."""
    names = [str(i) for i in range(len(header.names))]
    text = pyarrow.dataset.CsvFileFormat(
        pyarrow.csv.ParseOptions(delimiter=header.separator, newlines_in_values=True),
        read_options=pyarrow.csv.ReadOptions(
            column_names=names, skip_rows=above, block_size=_BLOCK_BYTES
        ),
    )
    schema = pa.schema({names[i]: pa.string() for i in header.roles.values()})
    blocks: dict[str, list[pa.Array]] = {key: [] for key in header.roles}
    for batch in text.make_fragment(source, pyarrow.fs.LocalFileSystem()).to_batches(schema):
        for key, cells in zip(blocks, batch.columns, strict=True):
            blocks[key].append(_typed(role_of(key), cells) if mark == "." else cells)
    columns = {}
    for key in header.roles:
        columns[key] = _joined(blocks.pop(key))
        pa.default_memory_pool().release_unused()  # or the blocks would stay beside their column
    return pd.DataFrame(columns, copy=False)


def read_mark(path: Path, header: Header) -> str:
    """The decimal mark that the first rows show. Beside semicolons it is "" if they show none."""
    if header.separator == ",":
        return "."
    numeric = [i for key, i in header.roles.items() if role_of(key) not in LABEL_ROLES]
    head = itertools.islice(records(path, header), _ROWS_THAT_SHOW_THE_MARK)
    cells = {cells[i] for _, cells in head for i in numeric if i < len(cells)}
    for mark in ",.":
        marked = (cell for cell in cells if mark in cell and not GROUPED.fullmatch(cell))
        if any(math.isfinite(parse_number(cell, decimal_comma=True)) for cell in marked):
            return mark
    return "" if header.separator == ";" else "."


def read_columns(path: Path, header: Header, mark: str) -> pd.DataFrame:
    """The columns by role. Unless the decimal mark is a point, all stay text."""
    if _has_plain_quotes(path, header):
        with open_bytes(path) as file:
            source = str(path) if unpacked_name(path) == path else pa.py_buffer(file.read())
        with contextlib.suppress(pa.ArrowInvalid):  # rows of several lengths
            return _parse(source, header.line, header, mark)
    return _parse(pa.py_buffer(_tidied(path, header)), 0, header, mark)
