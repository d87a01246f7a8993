"""Cutting lines of bytes into cells. Short texts run as plain Python, which spares a compile."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from exact_ucrl.compiled.arrays import BoolArray, IntArray
from exact_ucrl.compiled.jit import inline, jit

Bytes = NDArray[np.uint8]

_COMPILED_FROM = 1 << 13  # bytes
_BLANK, _COLON, _COMMA, _OPEN, _CLOSE = b" :,[]"


class Cells(NamedTuple):
    """Cell i of column k is `texts[k, offsets[k, i]:offsets[k, i + 1]]`.

    Where a line's last cell is an `interval`, it is the lower end, and one more column has the
    upper. A line may have `more` cells than were asked for.
    """

    texts: Bytes
    offsets: IntArray
    interval: BoolArray
    more: BoolArray


@inline
def _after_blanks(text: Bytes, at: int, end: int) -> int:
    while at < end and text[np.uintp(at)] <= _BLANK:
        at += 1
    return at


@inline
def _copy(text: Bytes, at: int, end: int, stop: int, out: Cells, column: int, line: int) -> int:
    """Copy a cell, up to a blank or the character `stop`. Gives the place of what follows it."""
    cells, filled = out.texts[column], out.offsets[column, line]
    while at < end and text[np.uintp(at)] > _BLANK and text[np.uintp(at)] != stop:
        cells[np.uintp(filled)] = text[np.uintp(at)]
        at, filled = at + 1, filled + 1
    out.offsets[column, line + 1] = filled
    return _after_blanks(text, at, end)


def _cut(
    text: Bytes, begins: IntArray, ends: IntArray, intervals: bool, colon: bool, out: Cells
) -> None:
    last = len(out.texts) - 2
    for line in range(len(begins)):
        at, end = begins[line], ends[line]
        for column in range(last):
            at = _copy(text, at, end, _COLON if colon else _BLANK, out, column, line)
            if colon:
                at = _after_blanks(text, at + 1, end) if at < end and text[at] == _COLON else end
        closed = False
        if intervals and at < end and text[at] == _OPEN:
            after = _copy(text, at + 1, end, _COMMA, out, last, line)
            if after < end and text[after] == _COMMA:
                after = _after_blanks(text, after + 1, end)
                after = _copy(text, after, end, _CLOSE, out, last + 1, line)
                closed = after < end and text[after] == _CLOSE
            if closed:
                at = after + 1
        if not closed:
            at = _copy(text, at, end, _BLANK, out, last, line)
            out.offsets[last + 1, line + 1] = out.offsets[last + 1, line]
        out.interval[line], out.more[line] = closed, at < end


def _trim(text: Bytes, begins: IntArray, ends: IntArray) -> None:
    for line in range(len(begins)):
        begins[line] = _after_blanks(text, begins[line], ends[line])
        while ends[line] > begins[line] and text[ends[line] - 1] <= _BLANK:
            ends[line] -= 1


_COMPILED: dict[Any, Any] = {function: jit(function) for function in (_cut, _trim)}


def _run(function: Any, text: Bytes, *arguments: Any) -> None:
    (function if len(text) < _COMPILED_FROM else _COMPILED[function])(text, *arguments)


def trim(text: Bytes, begins: IntArray, ends: IntArray) -> None:
    """Move the lines' two ends past their outer blanks."""
    _run(_trim, text, begins, ends)


def cut(
    text: Bytes, begins: IntArray, ends: IntArray, columns: int, intervals: bool, colon: bool
) -> Cells:
    """The first cells of each line. A missing one is empty.

    Cells are parted by blanks, or else by a `colon`. With `intervals`, the last may be `[a,b]`.
    """
    texts = np.empty((columns + 1, (ends - begins).sum()), np.uint8)
    offsets = np.zeros((columns + 1, len(begins) + 1), np.int64)
    out = Cells(texts, offsets, *np.empty((2, len(begins)), bool))
    _run(_cut, text, begins, ends, intervals, colon, out)
    return out
