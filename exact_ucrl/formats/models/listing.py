"""Numbered lines of text, cut into columns of numbers: the files of model checkers."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from exact_ucrl.compiled.arrays import BoolArray, IntArray
from exact_ucrl.core.errors import InputError
from exact_ucrl.formats.tables.delimited import cast
from exact_ucrl.formats.tables.table import Table
from exact_ucrl.formats.tables.text import open_text, reading


@dataclass(frozen=True)
class Listing:
    """Lines without their outer blanks, and the number of each in its file."""

    path: Path
    lines: pa.Array
    numbers: IntArray

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: slice | BoolArray) -> "Listing":
        lines = self.lines[rows] if isinstance(rows, slice) else self.lines.filter(rows)
        return Listing(self.path, lines, self.numbers[rows])

    def with_lines(self, lines: pa.Array) -> "Listing":
        """Another text in the place of each line."""
        return Listing(self.path, pc.utf8_trim_whitespace(lines.fill_null("")), self.numbers)

    def text(self, row: int) -> str:
        """One line, or nothing if there is no such line."""
        return self.lines[row].as_py() if 0 <= row < len(self) else ""

    def starting(self, prefix: str) -> BoolArray:
        return _array(pc.starts_with(self.lines, prefix))

    def fail(self, row: int, problem: str) -> NoReturn:
        raise InputError(f"{self.path}, line {self.numbers[row]}: {problem}")

    def table(
        self, roles: Sequence[str], intervals: bool = False, colon: bool = False
    ) -> tuple[Table, BoolArray]:
        """Each line's first cells, parted by blanks or by a `colon`, and whether it has more.

        If `intervals` are allowed and the last column has any, it becomes `lower` and `upper`, and
        a bare number is one of width 0.
        """
        *first, rest = _cut(self.lines, len(roles), ":" if colon else None)
        columns = dict(zip(roles[:-1], map(_numbers, first), strict=True))
        last, more = _cut(rest, 2)
        if intervals and pc.any(opens := pc.starts_with(rest, "[")).as_py():
            is_interval = pc.and_(opens, pc.match_substring(rest, "]"))
            inside, after = _cut(pc.ascii_ltrim(rest, "["), 2, "]")
            for role, end in zip(("lower", "upper"), _cut(inside, 2, ","), strict=True):
                columns[role] = _numbers(pc.if_else(is_interval, end, last))
            more = pc.if_else(is_interval, after, more)
        else:
            columns[roles[-1]] = _numbers(last)
        names, frame = {role: role for role in columns}, pd.DataFrame(columns, copy=False)
        table = Table(str(self.path), frame, names, lambda row: f"line {self.numbers[row]}")
        return table, _array(pc.not_equal(more, ""))


def _cut(texts: pa.Array, parts: int, separator: str | None = None) -> list[pa.Array]:
    """So many columns, parted by blanks or a separator. The last has the rest of each text."""
    if separator is None:
        cells = pc.ascii_split_whitespace(texts, max_splits=parts - 1)
    else:
        cells = pc.split_pattern(texts, separator, max_splits=parts - 1)
    bounds, flat = _array(cells.offsets), cells.values
    places = (bounds[:-1] + part for part in range(parts))
    columns = (flat.take(pa.array(at, mask=at >= bounds[1:])).fill_null("") for at in places)
    return [column if separator is None else pc.ascii_trim_whitespace(column) for column in columns]


def _array(cells: pa.Array) -> NDArray[Any]:
    return cells.to_numpy(zero_copy_only=False)


def _numbers(texts: pa.Array) -> NDArray[Any]:
    """Numbers, if the cells are all decimals. The table reads fractions, and names mistakes."""
    return _array(cast(texts, pa.float64()))


def read_listing(path: Path) -> Listing:
    """The lines of a file that are not empty."""
    with reading(path), open_text(path) as file:
        text = pa.array([file.read()], pa.large_string())
    lines = pc.ascii_trim_whitespace(pc.split_pattern(text, "\n").flatten())
    return Listing(path, lines, np.arange(1, len(lines) + 1))[_array(pc.not_equal(lines, ""))]
