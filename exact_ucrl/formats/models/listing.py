"""Numbered lines of text, cut into columns of numbers: the files of model checkers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from exact_ucrl.compiled.arrays import BoolArray, IntArray
from exact_ucrl.core.errors import InputError
from exact_ucrl.formats.tables import cells
from exact_ucrl.formats.tables.blocks import blocks, on_threads
from exact_ucrl.formats.tables.delimited import cast, strings
from exact_ucrl.formats.tables.table import Table
from exact_ucrl.formats.tables.text import ENCODING, open_bytes, reading, unpacker

_BLOCK_LINES, _BLOCK_BYTES = 1 << 14, 1 << 19


@dataclass(frozen=True)
class Listing:
    """Lines that are not empty, as `content[begins[i]:ends[i]]` without their outer blanks."""

    path: Path
    content: NDArray[np.uint8]
    begins: IntArray
    ends: IntArray
    numbers: IntArray

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: Any) -> "Listing":
        if not isinstance(rows, slice):
            if rows.all():
                return self
            rows = np.flatnonzero(rows)
            if len(rows) and rows[-1] - rows[0] + 1 == len(rows):
                rows = slice(rows[0], rows[-1] + 1)  # which copies nothing
        lines = self.begins[rows], self.ends[rows], self.numbers[rows]
        return Listing(self.path, self.content, *lines)

    @property
    def lines(self) -> pa.Array:
        edges = np.r_[0, np.column_stack([self.begins, self.ends]).ravel()]
        return strings(self.content, edges).take(np.arange(1, len(edges) - 1, 2))

    def with_lines(self, lines: pa.Array) -> "Listing":
        """Another text in the place of each line."""
        content = _as_bytes("\n".join(lines.fill_null("").to_pylist()))
        return replace(_split(self.path, content), numbers=self.numbers)

    def text(self, row: int) -> str:
        """One line, or nothing if there is no such line."""
        if not 0 <= row < len(self):
            return ""
        return self.content[self.begins[row] : self.ends[row]].tobytes().decode()

    @cached_property
    def _initials(self) -> NDArray[np.uint8]:
        return self.content.take(self.begins)

    def starting(self, prefix: str) -> BoolArray:
        found = self._initials == ord(prefix[0])
        for at, letter in enumerate(prefix[1:], 1):
            found[found] = self.content.take(self.begins[found] + at, mode="clip") == ord(letter)
        return found

    def fail(self, row: int, problem: str) -> NoReturn:
        raise InputError(f"{self.path}, line {self.numbers[row]}: {problem}")

    def table(
        self, roles: Sequence[str], intervals: bool = False, colon: bool = False
    ) -> tuple[Table, BoolArray]:
        """Each line's first cells, and whether it has more. They may be parted by a `colon`.

        If `intervals` are allowed and the last column has any, it becomes `lower` and `upper`, and
        a bare number is one of width 0.
        """

        def of_block(block: slice) -> list[Any]:
            lines = self.content, self.begins[block], self.ends[block]
            found = cells.cut(*lines, len(roles), intervals, colon)
            *texts, upper = map(strings, found.texts, found.offsets)
            columns = [_numbers(column) for column in texts]
            if not found.interval.any():
                return [*columns, columns[-1], found.interval, found.more]
            if not found.interval.all():
                upper = pc.if_else(found.interval, upper, texts[-1])
            return [*columns, _numbers(upper), found.interval, found.more]

        parts = on_threads(of_block, blocks(len(self), _BLOCK_LINES))
        *by_column, interval, more = zip(*parts, strict=True)
        if any(block.any() for block in interval):
            roles = [*roles[:-1], "lower", "upper"]
        columns = dict(zip(roles, on_threads(np.concatenate, by_column[: len(roles)]), strict=True))
        names, numbers = {role: role for role in roles}, self.numbers
        frame = pd.DataFrame(columns, copy=False)
        table = Table(str(self.path), frame, names, lambda row: f"line {numbers[row]}")
        return table, np.concatenate(more)


def _numbers(texts: pa.Array) -> NDArray[Any]:
    """Numbers, if the cells are all decimals. The table reads fractions, and names mistakes."""
    for kind in pa.int64(), pa.float64():
        if (numbers := cast(texts, kind)) is not None:
            return numbers.to_numpy()
    return texts.to_numpy(zero_copy_only=False)


def _split(path: Path, text: NDArray[np.uint8]) -> Listing:
    def places(letter: str) -> IntArray:
        def in_block(block: slice) -> IntArray:
            return block.start + np.flatnonzero(text[block] == ord(letter))

        return np.concatenate([*on_threads(in_block, blocks(len(text), _BLOCK_BYTES)), [len(text)]])

    ends = places("\n")
    if len(ends) == 1:
        ends = places("\r")
    begins = np.r_[0, ends[:-1] + 1]
    cells.trim(text, begins, ends)
    return Listing(path, text, begins, ends, np.arange(1, len(ends) + 1))


def _as_bytes(text: str) -> NDArray[np.uint8]:
    return np.frombuffer(bytearray(text, "utf-8"), np.uint8)


def read_listing(path: Path) -> Listing:
    with reading(path), open_bytes(path) as file:
        # numpy's own memory comes in large pages, which spares most of the time of reading.
        text = (
            np.frombuffer(bytearray(file.read()), np.uint8)
            if unpacker(path)
            else np.fromfile(file, np.uint8)
        )
        if text.max(initial=0) > 127:
            text = _as_bytes(text.tobytes().decode(ENCODING))
    listing = _split(path, text)
    return listing[listing.ends > listing.begins]
