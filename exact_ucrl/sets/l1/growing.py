"""L1 balls that follow an agent's counts row by row. See `GrowingSet`."""

from typing import Any, NamedTuple

import numpy as np

from exact_ucrl.compiled.arrays import BoolArray, FloatArray, Indices
from exact_ucrl.compiled.jit import inline
from exact_ucrl.compiled.kernels import padded
from exact_ucrl.compiled.simd import LANES
from exact_ucrl.core.counts import ROUNDING, Counts
from exact_ucrl.core.errors import InputError
from exact_ucrl.core.rows import as_matrix, as_table, store_rows
from exact_ucrl.sets.l1.greedy import DenseGreedy, SparseGreedy
from exact_ucrl.sets.l1.support import Support, given_support
from exact_ucrl.sets.l1.support_greedy import DenseSupported
from exact_ucrl.sets.widths import visited_radius


@inline
def _within_radius(growing: Any, counts: Counts, row: int, p: FloatArray) -> Any:
    counts.copy_row(row, counts.scale[row], growing.estimate)
    distance = 0.0
    for state in range(len(p)):
        distance += abs(p[state] - growing.estimate[state])
    return distance <= growing.radius[row] + ROUNDING


class GrowingL1(NamedTuple):
    radius: FloatArray
    movable: FloatArray  # min(radius, 2)/2, padded
    delta: float
    scale: float
    order: Indices
    top: FloatArray
    estimate: FloatArray  # scratch space for one row
    choices: int  # the rows of one state, in the union bound

    def update_row(self, counts: Counts, row: int, visits: float) -> None:
        radius = visited_radius(visits, len(self.estimate), self.choices, self.delta, self.scale)
        self.resize_row(counts, row, radius)

    def resize_row(self, counts: Counts, row: int, width: float) -> None:
        self.radius[row], self.movable[row] = width, min(width, 2.0) / 2

    def row_holds(self, counts: Counts, row: int, p: FloatArray) -> Any:
        return _within_radius(self, counts, row, p)

    def dense_kernel(self, counts: Any) -> Any:
        return DenseGreedy(counts.blocks, counts.scale, self.movable, self.order)

    def sparse_kernel(self, counts: Any) -> Any:
        return SparseGreedy(
            counts.starts, counts.successors, counts.weights, counts.scale, self.movable, self.top
        )


class GrowingSupported(NamedTuple):
    """It keeps rows of its own, since a self-loop may be off an unvisited pair's support."""

    radius: FloatArray
    kernel: DenseSupported
    sizes: FloatArray  # of each row's support
    delta: float
    scale: float
    estimate: FloatArray  # scratch space for one row

    def update_row(self, counts: Counts, row: int, visits: float) -> None:
        size = self.sizes[row]
        radius = visited_radius(visits, size, len(self.sizes) / size, self.delta, self.scale)
        self.resize_row(counts, row, radius if visits > 0 else np.inf)

    def resize_row(self, counts: Counts, row: int, width: float) -> None:
        self.radius[row], self.kernel.movable[row] = width, min(width, 2.0) / 2
        if width < np.inf:
            counts.copy_row(row, 1.0, self.estimate)
            for state, count in enumerate(self.estimate):
                self.kernel.blocks[row // LANES, state, row % LANES] = count
            self.kernel.scale[row] = counts.scale[row]

    def row_holds(self, counts: Counts, row: int, p: FloatArray) -> Any:
        inside = _within_radius(self, counts, row, p)
        for state in range(len(p)):
            inside &= p[state] <= self.kernel.allowed[row // LANES, state, row % LANES] + ROUNDING
        return inside

    def dense_kernel(self, counts: Any) -> Any:
        return self.kernel

    def sparse_kernel(self, counts: Any) -> Any:
        return self.kernel


def growing_l1(
    counts: Any, learned: BoolArray, delta: float, scale: float, support: Any
) -> GrowingL1 | GrowingSupported:
    count, states = len(learned), counts.states
    radius, movable = np.where(learned, np.inf, 0.0), np.zeros(padded(count))
    movable[:count] = learned
    order, scratch = np.arange(states, dtype=np.uint32), np.zeros(states)
    if support is None:
        return GrowingL1(
            radius, movable, delta, scale, order, np.zeros(1), scratch, count // states
        )

    pattern = as_matrix(as_table(support, "support"))  # that of one step may serve all
    start = store_rows(counts.matrix()[:count], "counts").dense()  # a self-loop in every row
    allowed = given_support(
        pattern[np.arange(count) % pattern.shape[0]], store_rows(start, "counts")
    )
    for row in np.flatnonzero(learned & (np.diff(allowed.indptr) == 0))[:1]:
        raise InputError(f"row {row} of the support allows no successor")
    start[learned] = 0
    start[learned, allowed.indices[allowed.indptr[:-1][learned]]] = 1
    first = store_rows(start, "counts").laid_out()
    within = Support.around(first, allowed, learned, "counts")
    kernel = DenseSupported(first.blocks, first.scale, movable, within.blocks, order)
    sizes = np.diff(within.allowed.indptr).astype(np.float64)
    return GrowingSupported(radius, kernel, sizes, delta, scale, scratch)
