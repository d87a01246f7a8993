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

# What follows a line's first cells: an interval or one more cell, and then perhaps others.
_LAST_CELL = (
    r"^(?:\[\s*(?P<lower>[^\s,]+)\s*,\s*(?P<upper>[^\s\]]*)\s*\]|(?P<point>\S*))(?P<more>.?)"
)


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
        cuts = len(roles) - 1
        if colon:
            parts = pc.split_pattern(self.lines, ":", max_splits=cuts)
        else:
            parts = pc.ascii_split_whitespace(self.lines, max_splits=cuts)
        cells = pc.list_slice(parts, 0, len(roles), return_fixed_size_list=True).flatten()
        cells = pc.ascii_trim_whitespace(cells.fill_null(""))
        *first, rest = (cells[at :: len(roles)] for at in range(len(roles)))
        columns = dict(zip(roles[:-1], map(_numbers, first), strict=True))
        if (plain := cast(rest, pa.float64())) is not None:
            columns[roles[-1]], more = _array(plain), np.zeros(len(self), bool)
        else:
            lower, upper, point, more = pc.extract_regex(rest, _LAST_CELL).flatten()
            more, is_point = _array(pc.not_equal(more, "")), pc.equal(lower, "")
            if pc.all(is_point).as_py() or not intervals:
                columns[roles[-1]] = _numbers(pc.if_else(is_point, point, rest))
            else:
                columns["lower"] = _numbers(pc.if_else(is_point, point, lower))
                columns["upper"] = _numbers(pc.if_else(is_point, point, upper))
        names, frame = {role: role for role in columns}, pd.DataFrame(columns, copy=False)
        return Table(str(self.path), frame, names, lambda row: f"line {self.numbers[row]}"), more


def _array(cells: pa.Array) -> NDArray[Any]:
    return cells.to_numpy(zero_copy_only=False)


def _numbers(texts: pa.Array) -> NDArray[Any]:
    """Numbers, if the cells are all decimals. The table reads fractions, and names mistakes."""
    numbers = cast(texts, pa.float64())
    return _array(texts if numbers is None else numbers)


def read_listing(path: Path) -> Listing:
    """The lines of a file that are not empty."""
    with reading(path), open_text(path) as file:
        text = pa.array([file.read()], pa.large_string())
    lines = pc.ascii_trim_whitespace(pc.split_pattern(text, "\n").flatten())
    return Listing(path, lines, np.arange(1, len(lines) + 1))[_array(pc.not_equal(lines, ""))]
