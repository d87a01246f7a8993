"""What a planner asks of a backup, and the plain expectation as the simplest one.

A kernel turns values into one number for each row: P·v, or its maximum over a confidence set.
Compiled kernels are NamedTuples of arrays, so compiled loops and Python can both call them. The
LP and the rationals are ordinary objects with the same two methods.
"""

import functools
import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, Protocol

import numba
import numpy as np
from numpy.typing import NDArray

from exact_ucrl.compiled.arrays import FloatArray, Indices, IntArray
from exact_ucrl.compiled.jit import generic, inline, jit, method
from exact_ucrl.compiled.simd import LANES, load, multiply, multiply_add, spread, store

THREADED_FROM = 2**20  # entries in a backup; below this, waking a thread costs more than it saves


class Kernel(Protocol):
    """Compiled, these methods may create no array: write `max(values)`, not `values.max()`."""

    @method
    def prepare(self, values: Any) -> None:
        """Work that all rows share, such as a sort. The least of `values` is 0."""

    @method
    def fill(self, values: Any, out: Any, first: int, last: int) -> None:
        """Set out[first:last]. `first` is a multiple of LANES, and so is the length of `out`."""


def padded(rows: int) -> int:
    return -(-rows // LANES) * LANES


@inline
def entries_of(starts: IntArray, row: Any) -> range:
    """The places of a sparse row's entries. They are unsigned, which spares a test at each use."""
    return range(np.uintp(starts[np.uintp(row)]), np.uintp(starts[np.uintp(row) + np.uintp(1)]))


@generic
def centre(values: NDArray[Any], sign: int, centred: NDArray[Any]) -> Any:
    """Write sign·values less its minimum. Return that minimum.

    Sums of centred values lose nothing to a large common shift.
    """
    low = sign * values[0]
    for state in range(len(values)):
        low = min(low, sign * values[state])
    for state in range(len(values)):
        centred[state] = sign * values[state] - low
    return low


@inline
def largest(values: FloatArray) -> float:
    top = 0.0
    for value in values:
        top = max(top, value)
    return top


@inline
def _before(values: FloatArray, a: Any, b: Any) -> bool:
    return (values[a] > values[b]) | ((values[a] == values[b]) & (a < b))


@inline
def sort_descending(
    values: FloatArray, order: Indices, weights: Any, first: int, last: int
) -> None:
    """Shell-sort the states order[first:last] by value, and `weights` (or None) along with them.

    Ties go to the lowest index. The order of the previous backup is nearly right, and costs little.
    """
    gap = 1
    while 9 * gap < last - first - 8:
        gap = 3 * gap + 1
    while gap > 0:
        for end in range(first + gap, last):
            at = np.uintp(end)
            while at >= np.uintp(first + gap) and _before(
                values, order[at], order[at - np.uintp(gap)]
            ):
                ahead = at - np.uintp(gap)
                order[at], order[ahead] = order[ahead], order[at]
                if weights is not None:
                    weights[at], weights[ahead] = weights[ahead], weights[at]
                at = ahead
        gap //= 3


def is_compiled(kernel: Kernel) -> bool:
    return isinstance(kernel, tuple)


@inline
def back_up(kernel: Kernel, values: Any, sign: int, centred: Any, out: Any, rows: int) -> Any:
    """Run a kernel. Row i's result is sign·(out[i] + the number returned).

    A sign of −1 turns a maximum into a minimum: min p·v = −max p·(−v).
    """
    return back_up_rows(kernel, values, sign, centred, out, 0, rows)


@inline
def back_up_rows(
    kernel: Kernel, values: Any, sign: int, centred: Any, out: Any, first: int, last: int
) -> Any:
    """`back_up` for out[first:last] alone. A few rows on either side may be overwritten."""
    low = centre(values, sign, centred)
    kernel.prepare(centred)
    fill_rows(kernel, centred, out, first, last)
    return low


@inline
def fill_rows(kernel: Kernel, values: Any, out: Any, first: int, last: int) -> None:
    """`kernel.fill` from any first row. An expectation takes any values, and needs no `prepare`."""
    kernel.fill(values, out, first - first % LANES, last)


class DenseExpectation(NamedTuple):
    blocks: FloatArray
    scale: FloatArray

    def prepare(self, values: FloatArray) -> None:
        pass

    def fill(self, values: FloatArray, out: FloatArray, first: int, last: int) -> None:
        states = len(values)
        for row in range(first, last, LANES):
            total = spread(0.0)
            for state in range(states):
                weights = load(self.blocks, row * states + state * LANES)
                total = multiply_add(weights, spread(values[state]), total)
            store(out, row, multiply(total, load(self.scale, row)))

    @method
    def list_row(self, row: int, values: FloatArray, weights: FloatArray, found: FloatArray) -> int:
        """Write a row's weights that are above 0, and their states' values. Return their number."""
        block, lane, listed = np.uintp(row // LANES), np.uintp(row % LANES), np.uintp(0)
        for state in range(len(values)):
            weight = self.blocks[block, state, lane]
            weights[listed], found[listed] = weight, values[state]
            listed += np.uintp(weight > 0)
        return np.intp(listed)  # type: ignore[return-value]


class SparseExpectation(NamedTuple):
    starts: IntArray
    successors: Indices
    weights: FloatArray
    scale: FloatArray

    def prepare(self, values: FloatArray) -> None:
        pass

    def fill(self, values: FloatArray, out: FloatArray, first: int, last: int) -> None:
        for row in range(np.uintp(first), np.uintp(last)):  # unsigned, so that no index wraps
            total = 0.0
            for at in entries_of(self.starts, row):
                total += self.weights[at] * values[self.successors[at]]
            out[row] = total * self.scale[row]

    def list_row(self, row: int, values: FloatArray, weights: FloatArray, found: FloatArray) -> int:
        listed = 0
        for at in entries_of(self.starts, row):
            if self.weights[at] > 0:
                weights[listed], found[listed] = self.weights[at], values[self.successors[at]]
                listed += 1
        return listed


@jit
def _prepare(kernel: Kernel, values: FloatArray) -> None:
    kernel.prepare(values)


@jit
def _fill(kernel: Kernel, values: FloatArray, out: FloatArray, first: int, last: int) -> None:
    kernel.fill(values, out, first, last)


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool for each process, since threads do not survive a fork."""
    return ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS)


class Threaded:
    """A compiled kernel, called from Python. Large backups are split by rows over all cores."""

    def __init__(self, kernel: Kernel, entries: int) -> None:
        self.kernel = kernel
        self.threads = numba.config.NUMBA_NUM_THREADS if entries >= THREADED_FROM else 1

    def prepare(self, values: FloatArray) -> None:
        _prepare(self.kernel, values)

    def fill(self, values: FloatArray, out: FloatArray, first: int, last: int) -> None:
        if not np.count_nonzero(values):  # the last step of every plan: no need to read the model
            out[first:last] = 0
            return
        share = padded(-(-(last - first) // self.threads))
        others = [
            _pool(os.getpid()).submit(_fill, self.kernel, values, out, row, min(row + share, last))
            for row in range(first + share, last, share)
        ]
        _fill(self.kernel, values, out, first, min(first + share, last))
        for other in others:
            other.result()


def callable_from_python(kernel: Kernel, entries: int) -> Kernel:
    return Threaded(kernel, entries) if is_compiled(kernel) else kernel
