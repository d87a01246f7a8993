"""Numbered lines of text, cut into columns of numbers: the files of model checkers."""

from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from exact_ucrl.compiled.arrays import BoolArray, IntArray
from exact_ucrl.core.errors import InputError
from exact_ucrl.formats.tables.delimited import cast
from exact_ucrl.formats.tables.table import Table
from exact_ucrl.formats.tables.text import open_text, quoted, reading

NUMBER_OR_INTERVAL = r"\[[^\[\]]*\]|[^\s\[\]]+"
_INTERVAL = r"^\[(?P<lower>[^,]*),(?P<upper>[^\]]*)\]$"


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

    def text(self, row: int) -> str:
        """One line, or nothing if there is no such line."""
        return self.lines[row].as_py() if 0 <= row < len(self) else ""

    def starting(self, prefix: str) -> BoolArray:
        return pc.starts_with(self.lines, prefix).to_numpy(zero_copy_only=False)

    def fail(self, row: int, problem: str) -> NoReturn:
        raise InputError(f"{self.path}, line {self.numbers[row]}: {problem}")

    def fields(self, pattern: str, form: str) -> dict[str, pa.Array]:
        """The text of each named group in every line. `form` says in words what a line is."""
        found = pc.extract_regex(self.lines, f"^{pattern}$")
        if found.null_count:
            row = pc.index(found.is_null(), True).as_py()
            self.fail(row, f"{quoted(self.text(row))} is not of the form `{form}`")
        return {group.name: found.field(group.name) for group in found.type}

    def table(self, fields: dict[str, pa.Array], interval: str | None = None) -> Table:
        """Fields as columns. The table reads what Arrow does not, such as fractions.

        If the field `interval` has any `[lower,upper]`, it becomes the columns `lower` and `upper`,
        and a bare number is an interval of width 0.
        """
        fields = dict(fields)
        if interval and pc.starts_with(fields[interval], "[").true_count:
            cells = fields.pop(interval)
            ends = pc.extract_regex(cells, _INTERVAL).flatten()
            for role, end in zip(("lower", "upper"), ends, strict=True):
                fields[role] = pc.coalesce(pc.ascii_trim_whitespace(end), cells)
        frame = pd.DataFrame(
            {role: cast(cells, pa.float64()).to_numpy(False) for role, cells in fields.items()}
        )
        names = {role: role for role in fields}
        return Table(str(self.path), frame, names, lambda row: f"line {self.numbers[row]}")


def read_listing(path: Path) -> Listing:
    """The lines of a file that are not empty."""
    with reading(path), open_text(path) as file:
        text = pa.array([file.read()], pa.large_string())
    lines = pc.ascii_trim_whitespace(pc.split_pattern(text, "\n").flatten())
    filled = pc.not_equal(lines, "").to_numpy(zero_copy_only=False)
    return Listing(path, lines, np.arange(1, len(lines) + 1))[filled]
