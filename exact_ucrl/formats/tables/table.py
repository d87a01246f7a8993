"""Tables as people save them, read into checked columns. Every complaint names its line."""

import itertools
import math
import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from exact_ucrl.compiled.arrays import BoolArray, FloatArray, IntArray
from exact_ucrl.core.errors import InputError
from exact_ucrl.core.validation import MAX_MAGNITUDE
from exact_ucrl.formats.tables.containers import (
    Source,
    as_frame,
    is_container,
    place_of_row,
    read_container,
)
from exact_ucrl.formats.tables.delimited import read_columns, read_mark, records
from exact_ucrl.formats.tables.header import (
    LABEL_ROLES,
    ColumnNames,
    assign_roles,
    chosen_names,
    find_header,
    role_of,
)
from exact_ucrl.formats.tables.text import (
    GROUPED,
    hashable,
    parse_label,
    parse_number,
    quoted,
    reading,
)

Codes = NDArray[np.signedinteger[Any]]  # positions, in 32 bits where they fit: logs are long

_FLAGS = {"true": 1, "t": 1, "yes": 1, "y": 1, "false": 0, "f": 0, "no": 0, "n": 0}


@dataclass(frozen=True)
class Table:
    """Columns by role. `place` turns a value of the frame's index into words for a message."""

    source: str
    frame: pd.DataFrame
    names: Mapping[str, str]
    place: Callable[[int], str]
    decimal_comma: bool = False
    _distinct: dict[str, tuple[IntArray, list[Any]]] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.frame)

    def __contains__(self, role: str) -> bool:
        return role in self.frame

    def select(self, rows: NDArray[Any]) -> "Table":
        return replace(self, frame=self.frame.iloc[rows])

    def fail(self, row: int, problem: str) -> NoReturn:
        raise InputError(f"{self.source}, {self.place(int(self.frame.index[row]))}: {problem}")

    def refuse(self, wrong: BoolArray, problem: str) -> None:
        """Name the first of these rows, if there is any."""
        if wrong.any():
            self.fail(int(wrong.argmax()), problem)

    def require(self, good: BoolArray, role: str, expected: str) -> None:
        """Refuse the first cell of a column that is not `good`."""
        if not good.all():
            row = int(good.argmin())
            cell = str(self.frame[role].iloc[row]).strip()
            found = "empty" if cell in ("", "<NA>") else quoted(cell)
            self.fail(row, f"column {quoted(self.names[role])} is {found}, not {expected}")

    def distinct(self, role: str) -> tuple[IntArray, list[Any]]:
        """Each cell's position among the column's distinct cells, and those, first seen first."""
        if role not in self._distinct:
            try:
                codes, cells = pd.factorize(self.frame[role])
            except TypeError:  # lists and arrays cannot be hashed
                codes, cells = pd.factorize(self.frame[role].map(hashable))
            missing = [math.nan] if (codes < 0).any() else []  # its code is −1: the last position
            self._distinct[role] = codes, cells.tolist() + missing
        return self._distinct[role]

    def _floats(self, role: str) -> FloatArray:
        if self.frame[role].dtype.kind in "iufb":
            return self.frame[role].to_numpy(np.float64, na_value=np.nan)
        codes, cells = self.distinct(role)
        return np.array([parse_number(str(cell), self.decimal_comma) for cell in cells])[codes]

    def numbers(self, role: str) -> FloatArray:
        """A column of finite numbers."""
        values = self._floats(role)
        if len(values) and not -MAX_MAGNITUDE <= values.min() <= values.max() <= MAX_MAGNITUDE:
            self.require(np.abs(values) <= MAX_MAGNITUDE, role, "a finite number")
        return values

    def probabilities(self) -> FloatArray:
        probability = self.numbers("probability")
        self.require(probability >= 0, "probability", "a probability")
        return probability

    def whole_numbers(
        self, role: str, most: int, least: int = 0, optional: bool = False
    ) -> IntArray:
        """Integers from `least` to `most`. A refusal says how to ignore an `optional` column."""
        values = self._floats(role)
        good = (values >= least) & (values <= most) & (values == np.floor(values))
        hint = f"; --column {role}= ignores it" if optional else ""
        self.require(good, role, f"a whole number from {least} to {most}{hint}")
        return values.astype(np.int64)

    def flags(self, role: str, may_be_empty: bool = False) -> BoolArray:
        """A column of true and false, in any usual spelling. An empty cell may count as false."""
        if self.frame[role].dtype == bool:
            return self.frame[role].to_numpy()
        codes, cells = self.distinct(role)
        words = [str(cell).strip().casefold() for cell in cells]
        if may_be_empty:
            words = ["false" if word in ("", "nan") else word for word in words]
        values = np.array([_FLAGS.get(word, parse_number(word)) for word in words])
        self.require(np.isin(values, (0, 1))[codes], role, "true or false")
        return (values == 1)[codes]


def _refuse_grouped_digits(table: Table, mark: str) -> None:
    for role in table.names:
        codes, cells = table.distinct(role)
        clear = [not GROUPED.fullmatch(cell) or bool(mark and mark in cell) for cell in cells]
        expected = "a clear number: write thousands without a separator, or add a decimal place"
        table.require(np.array(clear)[codes], role, expected)


def _refuse_rounded_ids(table: Table, role: str) -> None:
    """pandas turns ids into floats if one is missing, and large ones then run together."""
    column = table.frame[role]
    if column.dtype.kind == "f":
        values = column.to_numpy(na_value=np.nan)
        exact_below = 2.0 ** (np.finfo(values.dtype).nmant + 1)
        expected = "an exact id: a float of that size is rounded. Store the ids as integers or text"
        table.require(~(np.abs(values) >= exact_below), role, expected)


def _rows_that_read(table: Table, texts: Callable[[str], Collection[str]]) -> BoolArray:
    """The rows in which every cell is one of the texts for its role."""
    if any(dtype.kind in "iufb" for dtype in table.frame.dtypes):
        return np.zeros(len(table), bool)
    found = np.ones(len(table), bool)
    for role in table.names:
        if found.any():
            codes, cells = table.distinct(role)
            found &= np.array([str(cell).strip("\ufeff ") in texts(role) for cell in cells])[codes]
    return found


def _without_other_rows(table: Table) -> Table:
    """Leave out empty rows, and refuse the second header that joining two files leaves."""
    if (empty := _rows_that_read(table, lambda role: ("", "```"))).any():
        table = table.select(~empty)
    if not len(table):
        raise InputError(f"{table.source} has a header and no rows")
    repeated = _rows_that_read(table, lambda role: (table.names[role],))
    table.refuse(repeated, "the header is repeated; delete this line")
    return table


def _joined(table: Table, role: str) -> Table:
    """A label that is spread over several columns, as one column of tuples."""
    keys = [key for key in table.names if role_of(key) == role]
    parts, combined = [], np.zeros(len(table), np.int64)
    for key in keys:
        codes, cells = table.distinct(key)
        parts.append((codes, ["" if cell != cell else str(parse_label(cell)) for cell in cells]))
        combined = pd.factorize(combined * (len(cells) + 1) + codes + 1)[0]
    examples = np.unique(combined, return_index=True)[1]
    tuples = [[texts[codes[row]] for codes, texts in parts] for row in examples]
    # With a part missing, the whole is missing.
    labels = np.array([f"({', '.join(cells)})" if all(cells) else "" for cells in tuples], object)
    names = {key: name for key, name in table.names.items() if key not in keys}
    names[role] = "+".join(table.names[key] for key in keys)
    frame = table.frame.drop(columns=keys).assign(**{role: labels[combined]})
    return replace(table, frame=frame, names=names)


def read_table(
    source: Source,
    required: Sequence[str],
    optional: Sequence[str] = (),
    columns: ColumnNames | None = None,
) -> Table:
    """Read the columns that play the given roles. `columns` maps roles to the user's own names."""
    chosen, mark = chosen_names(columns, (*required, *optional)), "."
    path = Path(source) if isinstance(source, str | os.PathLike) else None
    title = str(path or "the table")
    if path and not is_container(path):
        with reading(path):
            header = find_header(path, required, optional, chosen)
            mark = read_mark(path, header)
            frame = read_columns(path, header, mark)
        names, roles = header.names, header.roles

        def place(row: int) -> str:
            return f"line {next(itertools.islice(records(path, header), row, None))[0]}"
    else:
        whole = read_container(path) if path else as_frame(source)
        names = [str(name) for name in whole.columns]
        roles = assign_roles(title, names, required, optional, chosen)
        frame = pd.DataFrame({role: whole.iloc[:, i] for role, i in roles.items()}, copy=False)

        def place(row: int) -> str:
            return place_of_row(path, row)

    named = {role: names[i].strip() for role, i in roles.items()}
    table = _without_other_rows(Table(title, frame, named, place, decimal_comma=mark == ","))
    if mark != ".":
        _refuse_grouped_digits(table, mark)
    for key in roles:
        if role_of(key) in LABEL_ROLES:
            _refuse_rounded_ids(table, key)
    for role in dict.fromkeys(role_of(key) for key in roles if "+" in key):
        table = _joined(table, role)
    return table
