"""Parsing a text table. A cell becomes a number only if nothing of its meaning is lost.

Nothing here needs pandas for a regular file, so that a command can parse while it imports that.
"""

import contextlib
import csv
import io
import itertools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from exact_ucrl.core.errors import InputError
from exact_ucrl.formats.tables.blocks import on_threads
from exact_ucrl.formats.tables.header import (
    FLAG_ROLES,
    LABEL_ROLES,
    Header,
    chosen_names,
    find_header,
    role_of,
    split,
)
from exact_ucrl.formats.tables.text import decimal_mark, open_bytes, open_text, reading

_SAMPLED_RECORDS = 1000
_PIECE_BYTES = 1 << 21  # parsed at a time, so that the parser's memory is used again
_SPARE_BYTES = 1 << 12  # for the rest of a piece's last line, which then moves nothing
_BLOCK_BYTES = 1 << 18  # scanned at a time, so that temporaries stay in the cache
_FEW_TEXTS = pa.dictionary(pa.int32(), pa.string())  # each is then stored once for a piece
_DTYPES: dict[Any, type] = {pa.int32(): np.int32, pa.float64(): np.float64, pa.bool_(): np.bool_}


class Parsed(NamedTuple):
    """The columns by role, as numpy's numbers or Arrow's coded text, and the decimal mark."""

    path: Path
    header: Header
    columns: dict[str, Any]
    mark: str


def records(path: Path, header: Header) -> Iterator[tuple[int, list[str]]]:
    """The line and cells of each record that is not blank. Slow: for samples and messages."""
    with open_text(path) as file:
        reader: Any = split(itertools.islice(file, header.line, None), header.separator)
        for cells in reader:
            if len(cells) > 1 or "".join(cells).strip():
                yield header.line + reader.line_num, cells


def _too_long(path: Path, header: Header, line: int) -> InputError:
    return InputError(
        f"{path}, line {line}: more cells than the header's {len(header.names)}; "
        f"a cell that holds {header.separator!r} needs quotes"
    )


def _refuse_long(path: Path, header: Header, rows: Iterable[tuple[int, list[str]]]) -> None:
    for line, cells in rows:
        if "".join(cells[len(header.names) :]).strip():
            raise _too_long(path, header, line)


def _pads_a_number(content: Any, separator: str) -> bool:
    """May a cell begin as 01, -01 and 0x1 do? Parsing it as an integer would lose its text."""
    text = np.frombuffer(content, np.uint8)
    edges = np.frombuffer(f'{separator}\n\r\t "'.encode(), np.uint8)

    def in_block(begin: int) -> bool:
        part = text[begin - 1 : begin + _BLOCK_BYTES + 1]
        digit_after = part[2:] - np.uint8(ord("0")) < 10
        number_before = part[:-2] - np.uint8(ord(".")) < 12  # a point, a slash or a digit
        zeros = (part[1:-1] == ord("0")) & (digit_after > number_before)
        if not zeros.any():
            return False
        before = begin - 1 + np.flatnonzero(zeros)
        return bool(np.isin(text[before - (text[before] == ord("-"))], edges).any())

    if any(x in content and b"0" + x in content for x in (b"x", b"X")):
        return True
    return any(map(in_block, range(2, len(text), _BLOCK_BYTES)))


def _pieces(file: Any) -> Iterator[bytearray]:
    """The file in runs of whole records, each after a line break. A quoted cell may hold one."""
    while True:
        piece = bytearray(2 + _PIECE_BYTES + _SPARE_BYTES)
        piece[:2] = b"\n\n"
        if not (size := file.readinto(memoryview(piece)[2 : 2 + _PIECE_BYTES])):
            return
        piece[2 + size :] = file.readline()
        quotes = piece.count(b'"') if b'"' in piece else 0
        while quotes % 2 and (line := file.readline()):
            piece += line
            quotes += line.count(b'"')
        yield piece


class _IrregularError(Exception):
    """Ragged rows, padded or unpaired quotes, or a cell that its column's type cannot hold."""


def _parse_piece(piece: bytearray, header: Header, width: int, types: dict[int, Any]) -> list[Any]:
    has_quotes = b'"' in piece
    if has_quotes and (piece.count(b'"') % 2 or b' "' in piece):
        raise _IrregularError
    if pa.int32() in types.values() and _pads_a_number(piece, header.separator):
        raise _IrregularError
    by_name = {str(i): kind for i, kind in types.items()}
    names = [str(i) for i in range(width)]
    try:
        return pyarrow.csv.read_csv(
            pa.BufferReader(piece),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(piece)),
            pyarrow.csv.ParseOptions(delimiter=header.separator, newlines_in_values=has_quotes),
            pyarrow.csv.ConvertOptions(
                column_types=by_name, include_columns=list(by_name), null_values=[]
            ),
        ).columns
    except pa.ArrowInvalid:
        raise _IrregularError from None


def _numbers(cells: Any) -> Any:
    """As Arrow's `to_numpy`, which would import pandas."""
    dtype = _DTYPES[cells.type]
    cells = cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()
    if dtype is np.bool_:
        bits = np.frombuffer(cells.buffers()[1], np.uint8)
        return np.unpackbits(bits, count=len(cells), bitorder="little").view(bool)
    return np.frombuffer(cells.buffers()[1], dtype, len(cells))


def strings(text: Any, offsets: Any) -> pa.Array:
    """The texts between these offsets into some bytes."""
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(text)]
    return pa.Array.from_buffers(pa.large_string(), len(offsets) - 1, buffers)


def _parse_regular(path: Path, header: Header, width: int, types: dict[int, Any]) -> list[Any]:
    """Arrow's parser, which is the fastest. Text stays Arrow's, and the rest becomes numpy's.

    Fresh memory costs as much as parsing does, so each piece is copied to its place at once.
    """
    columns: list[Any] = [np.empty(0, _DTYPES[t]) if t in _DTYPES else [] for t in types.values()]
    rows, pieces = 0, path.stat().st_size / _PIECE_BYTES
    with io.TextIOWrapper(open_bytes(path), "latin-1", newline="") as text:  # a byte a character
        above = sum(map(len, itertools.islice(text, header.line)))
    with open_bytes(path) as file:
        file.read(above)
        for parsed in on_threads(lambda p: _parse_piece(p, header, width, types), _pieces(file)):
            if (end := rows + len(parsed[0])) == rows:
                continue
            for i, cells in enumerate(parsed):
                if isinstance(columns[i], list):
                    columns[i] += cells.chunks
                    continue
                if end > len(columns[i]):
                    grown = np.empty(int(end * (2 if rows else 1 + 1.1 * pieces)), columns[i].dtype)
                    grown[:rows], columns[i] = columns[i][:rows], grown
                columns[i][rows:end] = _numbers(cells)
            rows = end
    return [pa.chunked_array(c) if isinstance(c, list) else c[:rows] for c in columns]


def _parse_irregular(path: Path, header: Header, width: int, wanted: list[int]) -> list[Any]:
    """pandas' parser, which also takes runs of blanks and short rows."""
    import pandas as pd

    with open_text(path) as file:
        for _ in range(header.line):
            file.readline()
        try:
            frame = pd.read_csv(
                io.StringIO(file.read()),
                sep=r"\s+" if header.separator == " " else header.separator,
                names=range(width),
                dtype=object,
                na_filter=False,
                skipinitialspace=True,
            )
        except pd.errors.ParserError as error:
            if found := re.search(r"fields in line (\d+)", str(error)):
                raise _too_long(path, header, int(found[1]) + header.line) from None
            raise InputError(f"{path}: a quotation mark is never closed") from None
    return [pa.chunked_array([pa.array(frame[i], pa.string()).fill_null("")]) for i in wanted]


def cast(cells: Any, kind: Any) -> Any:
    """The column as that type, or None. Arrow is slow to fail, so the first cells go first."""
    try:
        pc.cast(cells[:16], kind)
        return pc.cast(cells, kind)
    except pa.ArrowInvalid:
        return None


def _as_text(cells: Any) -> pa.DictionaryArray:
    return pc.dictionary_encode(cells).combine_chunks()


def _typed(role: str, cells: Any) -> Any:
    """A column of text as flags, numbers or ids, or None if that would fail or lose a label."""
    if role not in LABEL_ROLES:
        return cast(cells, pa.bool_() if role in FLAG_ROLES else pa.float64())
    ids = cast(cells, pa.int32())
    if ids is not None and pc.all(pc.equal(pc.cast(ids, cells.type), cells)).as_py():
        return ids
    return None


def _likely_type(role: str, cells: list[str]) -> Any:
    texts = [cell.strip().encode() for cell in cells]
    typed = _typed(role, strings(b"".join(texts), np.cumsum([0, *map(len, texts)], dtype=np.int64)))
    if typed is not None:
        return typed.type
    return _FEW_TEXTS if len(set(cells)) < 0.9 * len(cells) else pa.string()


def _column(role: str, cells: Any) -> Any:
    if isinstance(cells, np.ndarray):
        return cells
    typed = None if cells.type == _FEW_TEXTS else _typed(role, cells)
    return _as_text(cells) if typed is None else typed.to_numpy()


def _parse(path: Path, header: Header, width: int, types: dict[int, Any]) -> list[Any]:
    """The columns as the `types` of the first rows; or as text, if later rows have others."""
    if header.separator != " ":
        for attempt in types, dict.fromkeys(types, pa.string()):
            with contextlib.suppress(_IrregularError):
                return _parse_regular(path, header, width, attempt)
    return _parse_irregular(path, header, width, list(types))


def _read_columns(path: Path, header: Header) -> Parsed:
    """Unless the decimal mark is a point, all columns stay text."""
    sample = list(itertools.islice(records(path, header), _SAMPLED_RECORDS))
    if not sample:
        raise InputError(f"{path} has a header and no rows")
    _refuse_long(path, header, sample)
    width = max(len(header.names), *(len(cells) for _, cells in sample))
    sampled = {i: [row[i] for _, row in sample if i < len(row)] for i in header.roles.values()}
    roles = {i: role_of(key) for key, i in header.roles.items()}
    numbers = {cell for i in roles if roles[i] not in LABEL_ROLES for cell in sampled[i]}
    mark = decimal_mark(numbers, header.separator)
    types = dict.fromkeys([*roles, *range(len(header.names), width)], pa.string())
    if mark == ".":
        types |= {i: _likely_type(role, sampled[i]) for i, role in roles.items()}

    cells = _parse(path, header, width, types)
    if any(pc.any(pc.not_equal(beyond, "")).as_py() for beyond in cells[len(roles) :]):
        _refuse_long(path, header, records(path, header))
    convert = _column if mark == "." else lambda _, column: _as_text(column)
    columns = list(
        on_threads(lambda both: convert(*both), zip(roles.values(), cells, strict=False))
    )
    del cells
    pa.default_memory_pool().release_unused()
    return Parsed(path, header, dict(zip(header.roles, columns, strict=True)), mark)


def read_text(
    path: Path, required: Sequence[str], optional: Sequence[str], columns: Mapping[str, Any] | None
) -> Parsed:
    """Parse the columns that play the given roles. `columns` maps roles to the user's own names."""
    chosen = chosen_names(columns, (*required, *optional))
    try:
        with reading(path):
            return _read_columns(path, find_header(path, required, optional, chosen))
    except csv.Error as error:
        raise InputError(f"{path} is not a table: {error}") from None
