"""Numbering states and actions: ids in increasing order, then names as they first appear."""

import re
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from exact_ucrl.compiled.arrays import IntArray
from exact_ucrl.formats.tables.table import Codes, Table
from exact_ucrl.formats.tables.text import Label, parse_label, plain_text, quoted

# Among numeric ids, these stand for a missing value or a spreadsheet's error.
_NO_ID = re.compile(r"nan|n/?a|<na>|null|[+-]?inf(inity)?|#.+|[-?]", re.IGNORECASE)
_SMALL_ID = 1 << 22


def holds_ids(column: pd.Series) -> bool:
    """Is every cell an integer, with none missing?"""
    return isinstance(column.dtype, np.dtype) and column.dtype.kind in "iu"


def _number_small_ids(columns: Sequence[IntArray]) -> tuple[list[Codes], list[Label]]:
    seen = np.zeros(max(int(column.max()) for column in columns) + 1, bool)
    for column in columns:
        seen[column] = True
    position = np.cumsum(seen, dtype=np.int32) - 1
    codes = [ids.astype(np.int32, copy=False) if seen.all() else position[ids] for ids in columns]
    return codes, [*np.flatnonzero(seen).tolist()]


def _refuse_moved_blanks(table: Table, role: str) -> None:
    """Padding does not move within a column, but a piece does on a board such as "X  "."""
    codes, cells = table.distinct(role)
    spelling: dict[tuple[str, int], str] = {}
    for code, cell in enumerate(cells):
        if isinstance(cell, str):
            earlier = spelling.setdefault((cell.strip(), len(cell)), cell)
            if earlier != cell and isinstance(parse_label(cell), str):
                table.fail(
                    int((codes == code).argmax()),
                    f"{quoted(cell)} and {quoted(earlier)} differ only in their outer blanks, "
                    "which are no part of a label; spell them alike, or write _ for each blank",
                )


def number(*columns: tuple[Table, str]) -> tuple[list[Codes], list[Label]]:
    """Number the labels that occur in any of the columns. Gives each column's codes, and them."""
    series = [table.frame[role] for table, role in columns]
    if all(holds_ids(s) and s.min() >= 0 and s.max() < _SMALL_ID for s in series):
        return _number_small_ids([s.to_numpy() for s in series])

    distinct = [table.distinct(role) for table, role in columns]
    parsed = [[parse_label(cell) for cell in cells] for _, cells in distinct]
    found = dict.fromkeys(label for labels in parsed for label in labels)
    ids = sorted(label for label in found if isinstance(label, int))
    names = [label for label in found if isinstance(label, str)]
    ordered: list[Label] = [*ids, *names]
    position = {label: i for i, label in enumerate(ordered)}
    missing = {"", *filter(_NO_ID.fullmatch, names)} if ids else {""}

    numbered: list[Codes] = []
    for (table, role), (codes, cells), labels in zip(columns, distinct, parsed, strict=True):
        # Joining files leaves a header among the ids.
        wrong = missing | {table.names[role]} if ids else missing
        good = np.array([label not in wrong for label in labels])
        good &= pd.notna(pd.Index(cells, object, tupleize_cols=False))
        table.require(good[codes], role, "an id or a name")
        _refuse_moved_blanks(table, role)
        numbered.append(np.array([position[label] for label in labels], np.int32)[codes])
    return numbered, ordered


def look_alikes(labels: Iterable[Label]) -> list[tuple[str, str]]:
    """Each name that an earlier one equals but for case, form or a full stop, with that one."""
    first: dict[str, str] = {}
    names = [label for label in labels if isinstance(label, str)]
    pairs = ((x, first.setdefault(plain_text(x).casefold().removesuffix("."), x)) for x in names)
    return [(name, earlier) for name, earlier in pairs if name != earlier]


def positions_among(table: Table, role: str, position: Mapping[str, int]) -> IntArray:
    """The `position` of each cell's label, by its text, or −1."""
    (codes,), found = number((table, role))
    return np.array([position.get(str(label), -1) for label in found])[codes]
