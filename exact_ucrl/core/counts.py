"""Counts N(s, a, s') that grow in place, in the layouts of `rows`, which the kernels read.

As in a set made from counts, a row that has no visit yet holds one self-loop. Counts that are kept
by step have the row (h·S + s)·A + a. Dense and sparse counts have the same methods.
"""

from typing import Any, NamedTuple

import numpy as np

from exact_ucrl.compiled.arrays import FloatArray, Indices, IntArray
from exact_ucrl.compiled.jit import method, subroutine
from exact_ucrl.compiled.kernels import (
    DenseExpectation,
    Kernel,
    SparseExpectation,
    entries_of,
    padded,
)
from exact_ucrl.compiled.simd import LANES
from exact_ucrl.core import validation
from exact_ucrl.core.rows import as_dense, as_given, empty_blocks

ROUNDING = 1e-12  # by which a distribution may miss a growing set, and still count as inside
_NEAR, _FREED = 1024, 32  # entries


class DenseCounts(NamedTuple):
    blocks: FloatArray
    scale: FloatArray  # one over each row's sum; whoever adds to a row keeps it so

    @method
    def forget(self, row: int, state: int) -> None:
        """Remove the self-loop of a row that is about to get its first visit."""
        self.blocks[row // LANES, state, row % LANES] = 0

    @method
    def add(self, row: int, successor: int) -> None:
        """Count one transition."""
        self.blocks[np.uintp(row // LANES), np.uintp(successor), np.uintp(row % LANES)] += 1

    @method
    def copy_row(self, row: int, factor: float, out: FloatArray) -> None:
        """Write a row's counts, times `factor`, for every state."""
        for state in range(len(out)):
            out[state] = factor * self.blocks[np.uintp(row // LANES), state, np.uintp(row % LANES)]

    @method
    def mean(self, row: int, values: FloatArray) -> float:
        """The mean of the values under a row's estimate."""
        block, lane, total = np.uintp(row // LANES), np.uintp(row % LANES), 0.0
        for state in range(len(values)):
            total += self.blocks[block, state, lane] * values[state]
        return total * self.scale[np.uintp(row)]

    @method
    def variance(self, row: int, values: FloatArray) -> float:
        """Their variance. It is summed around the mean, so it is never negative."""
        block, lane, total = np.uintp(row // LANES), np.uintp(row % LANES), 0.0
        mean = self.mean(row, values)
        for state in range(len(values)):
            total += self.blocks[block, state, lane] * (values[state] - mean) ** 2
        return total * self.scale[np.uintp(row)]

    @method
    def write_row(self, row: int, weights: FloatArray) -> None:
        """Replace a row and its scale, as for a model that was drawn. For dense counts alone."""
        total = 0.0
        for state, weight in enumerate(weights):
            self.blocks[np.uintp(row // LANES), state, np.uintp(row % LANES)] = weight
            total += weight
        self.scale[row] = 1 / total

    @method
    def expectation(self) -> Kernel:
        """The kernel of P̂·v."""
        return DenseExpectation(self.blocks, self.scale)

    @method
    def kernel_of(self, growing: Any) -> Kernel:
        """The kernel of the optimistic step over one of `sets.growing` around these counts."""
        return growing.dense_kernel(self)

    @property
    def states(self) -> int:
        return self.blocks.shape[1]

    def matrix(self) -> Any:
        return self.blocks.transpose(0, 2, 1).reshape(-1, self.states)

    def with_room(self, entries: int) -> "DenseCounts":
        return self


class SparseCounts(NamedTuple):
    """A new successor shifts the later entries as far as the next free one, whose weight is 0.

    Where none is near, a few are made at once, so that long shifts stay rare.
    """

    starts: IntArray
    successors: Indices  # with room to spare, like `weights`
    weights: FloatArray
    scale: FloatArray
    states: int
    spare: IntArray  # one number: the room beyond what `with_room` has promised

    def forget(self, row: int, state: int) -> None:
        for at in entries_of(self.starts, row):
            self.weights[at] = 0

    def add(self, row: int, successor: int) -> None:
        for at in entries_of(self.starts, row):
            if self.successors[at] == successor:
                self.weights[at] += 1
                return
        at = _free_entry(self, row)
        self.successors[at], self.weights[at] = successor, 1.0

    def copy_row(self, row: int, factor: float, out: FloatArray) -> None:
        for state in range(len(out)):
            out[state] = 0
        for at in entries_of(self.starts, row):
            out[self.successors[at]] += factor * self.weights[at]

    def mean(self, row: int, values: FloatArray) -> float:
        total = 0.0
        for at in entries_of(self.starts, row):
            total += self.weights[at] * values[self.successors[at]]
        return total * self.scale[np.uintp(row)]

    def variance(self, row: int, values: FloatArray) -> float:
        mean, total = self.mean(row, values), 0.0
        for at in entries_of(self.starts, row):
            total += self.weights[at] * (values[self.successors[at]] - mean) ** 2
        return total * self.scale[np.uintp(row)]

    def expectation(self) -> Kernel:
        return SparseExpectation(self.starts, self.successors, self.weights, self.scale)

    def kernel_of(self, growing: Any) -> Kernel:
        return growing.sparse_kernel(self)

    def matrix(self) -> Any:
        from scipy import sparse

        used, shape = slice(self.starts[-1]), (len(self.starts) - 1, self.states)
        stored = self.weights[used], self.successors[used], self.starts
        matrix = sparse.csr_array(stored, shape=shape, copy=True)
        matrix.eliminate_zeros()
        return matrix

    def with_room(self, entries: int) -> "SparseCounts":
        """Counts that can take this many new entries."""
        size, grown = self.starts[-1] + entries, self
        if size + size // 16 > len(self.weights):
            room = 2 * size
            validation.require_memory(12 * room, f"counts of {size:,} different transitions")
            arrays = np.resize(self.successors, room), np.resize(self.weights, room)
            grown = self._replace(successors=arrays[0], weights=arrays[1])
        grown.spare[0] = len(grown.weights) - size
        return grown


Counts = DenseCounts | SparseCounts


@subroutine
def _free_entry(counts: SparseCounts, row: int) -> int:
    """The place of an entry of this row that has no weight. It is made if there is none."""
    starts, successors, weights = counts.starts, counts.successors, counts.weights
    end, used = starts[row + 1], starts[-1]
    free = starts[row]
    while free < used and weights[np.uintp(free)] != 0:
        free += 1
    if free < end:
        return free
    gained = 1
    if free - end > _NEAR and counts.spare[0] >= _FREED:
        gained, free = _FREED, used
        counts.spare[0] -= _FREED
    for at in range(free - 1, end - 1, -1):
        source, target = np.uintp(at), np.uintp(at + gained)
        successors[target], weights[target] = successors[source], weights[source]
    for later in range(row + 1, len(starts)):
        if starts[later] > free:
            break
        starts[later] += gained
    for at in range(end, end + gained):
        successors[at], weights[at] = 0, 0.0
    return end


def new_counts(states: int, actions: int, sparse: bool, steps: int = 1) -> Counts:
    """Counts before any visit, pooled or for each of `steps` steps."""
    if not sparse:
        return dense_counts(states, actions, steps)
    loops = _loops(states, actions, steps)
    starts, weights = np.arange(len(loops) + 1), np.ones(len(loops))
    scale = np.ones(padded(len(loops)))
    return SparseCounts(starts, loops, weights, scale, states, np.zeros(1, np.int64))


def dense_counts(states: int, actions: int, steps: int = 1) -> DenseCounts:
    loops = _loops(states, actions, steps)
    rows, blocks = np.arange(len(loops)), empty_blocks(len(loops), states)
    blocks.fill(0)
    blocks[rows // LANES, loops, rows % LANES] = 1
    return DenseCounts(blocks, np.ones(padded(len(loops))))


def _loops(states: int, actions: int, steps: int) -> Indices:
    """The state of each row."""
    count = steps * states * actions
    validation.require_memory(64 * count, f"counts for {count:,} rows")
    return (np.arange(count) // actions % states).astype(np.uint32)


def count_table(
    counts: Counts, visits: FloatArray, states: int, sparse: bool, steps: int | None = None
) -> Any:
    """A fresh table of the real counts, as `sample_counts` gives one. `steps` makes it staged."""
    table = (counts.matrix()[: len(visits)] * (visits > 0)[:, None]).astype(np.int64)
    if sparse:
        from scipy.sparse import csr_array

        table = csr_array(table)
        table.eliminate_zeros()
    shape = (states, len(visits) // states // (steps or 1))
    return as_given(table if sparse else as_dense(table), (steps, *shape) if steps else shape)
