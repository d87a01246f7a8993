"""Numbering states and actions: ids in increasing order, then names as they first appear."""

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from exact_ucrl.compiled.arrays import IntArray
from exact_ucrl.formats.tables.table import Table
from exact_ucrl.formats.tables.text import Label, parse_label, plain_text, quoted

# Among numeric ids these are accidents: missing values, spreadsheet errors, "about 12", a unit.
_ACCIDENT = re.compile(
    r"nan|n/?a|<na>|null|[+-]?inf(inity)?|#.+|[-?]|.*[\s~≈]-?[\d.]+|[(\[](-|id)[)\]]", re.IGNORECASE
)
_SHORT_WORDS = ("do", "go", "hi", "in", "lo", "no", "ok", "on", "up")
_SMALL_ID = 1 << 22


def holds_ids(column: pd.Series) -> bool:
    """Is every cell an integer, with none missing?"""
    return isinstance(column.dtype, np.dtype) and column.dtype.kind in "iu"


def _number_small_ids(ids: Sequence[IntArray], dtype: type) -> tuple[list[NDArray], list[Label]]:
    seen = np.zeros(max(column.max() for column in ids) + 1, bool)
    for part in itertools.chain(*zip(*(np.array_split(column, 8) for column in ids), strict=True)):
        if not seen.all():  # a long log soon shows every id
            seen[part] = True
    position: IntArray = np.cumsum(seen, dtype=dtype) - 1
    codes = [column.astype(dtype, copy=False) if seen.all() else position[column] for column in ids]
    return codes, [*np.flatnonzero(seen).tolist()]


def case_twins(labels: Iterable[Label]) -> Iterator[tuple[str, str]]:
    """Each name that differs from an earlier one only by capitals or a full stop, with that one."""
    first: dict[str, str] = {}
    for name in labels:
        if isinstance(name, str):
            earlier = first.setdefault(name.removesuffix(".").casefold(), name)
            if earlier != name:
                yield name, earlier


def _is_typed_word(name: str) -> bool:
    """As "go left" and "Up" are. Codes, such as "a", "Ab" and "xXo", may differ by capitals."""
    word = re.sub(r"[ _-]|\.$", "", name)
    usual = name.lower(), name.upper(), name.capitalize(), name.title()
    is_word = len(word) > 2 or word.casefold() in _SHORT_WORDS
    return is_word and word.isalpha() and name in usual


def blank_twins(table: Table, role: str) -> Iterator[tuple[str, str]]:
    """Each name that differs from an earlier one of its column only by outer blanks, and that."""
    first: dict[str, str] = {}
    for cell in () if holds_ids(table.frame[role]) else table.distinct(role)[1]:
        if isinstance(cell, str) and (earlier := first.setdefault(cell.strip(), cell)) != cell:
            yield cell, earlier


def _refuse_moved_blanks(table: Table, role: str) -> None:
    """Padding does not move within a column, but a piece does on a board such as "X  "."""
    for cell, earlier in blank_twins(table, role):
        if len(cell) == len(earlier) and isinstance(parse_label(cell), str):
            codes, cells = table.distinct(role)
            table.fail(
                int((codes == cells.index(cell)).argmax()),
                f"{quoted(cell)} and {quoted(earlier)} differ only in their outer blanks, which "
                "are no part of a label; spell them alike, or put a mark such as _ for each blank",
            )


def positions_among(table: Table, role: str, position: Mapping[str, int]) -> IntArray:
    """The `position` of each cell's label, by its text, or −1."""
    (codes,), found = number((table, role))
    return np.array([position.get(str(label), -1) for label in found])[codes]


def number(
    *columns: tuple[Table, str], dtype: type = np.int64
) -> tuple[list[IntArray], list[Label]]:
    """Number the labels that occur in any of the columns. Gives each column's codes, and them."""
    series = [table.frame[role] for table, role in columns]
    if all(holds_ids(s) and s.min() >= 0 and s.max() < _SMALL_ID for s in series):
        return _number_small_ids([s.to_numpy() for s in series], dtype)

    distinct = [table.distinct(role) for table, role in columns]
    parsed = [[parse_label(cell) for cell in cells] for _, cells in distinct]
    # One name may be typed with other code points, such as a non-breaking space.
    spelling: dict[Label, Label] = {}
    parsed = [
        [spelling.setdefault(plain_text(x), x) if isinstance(x, str) else x for x in labels]
        for labels in parsed
    ]
    found = dict.fromkeys(label for labels in parsed for label in labels)
    ids = sorted(label for label in found if isinstance(label, int))
    names = [label for label in found if isinstance(label, str)]
    accidents = {""}
    if len(ids) >= len(names):
        accidents |= {name for name in names if _ACCIDENT.fullmatch(name)}
    ordered: list[Label] = [*ids, *names]
    position = {label: i for i, label in enumerate(ordered)}
    words = filter(_is_typed_word, names) if any(case_twins(names)) else ()
    twins: dict[Label, str] = dict(itertools.islice(case_twins(words), 1))

    codes: list[IntArray] = []
    for (table, role), (cells, written), labels in zip(columns, distinct, parsed, strict=True):
        # A header in the middle is left by joining files.
        wrong = accidents | {table.names[role]} if ids else accidents
        good = np.array([label not in wrong for label in labels]) & pd.notna(
            pd.Index(written, object, tupleize_cols=False)
        )
        if not good.all():
            table.require(good[cells], role, "an id or a name")
        _refuse_moved_blanks(table, role)
        for label in twins.keys() & labels:
            table.fail(
                int((np.array(labels, object) == label)[cells].argmax()),
                f"{quoted(label)} and {quoted(twins[label])} may be one label; "
                "spell them alike, or further apart",
            )
        codes.append(np.array([position[label] for label in labels], dtype)[cells])
    return codes, ordered
