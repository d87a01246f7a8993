"""Confidence sets that follow an agent's growing counts row by row, in compiled code.

A learned row starts as the whole simplex, and any other as a self-loop.
"""

from typing import NamedTuple, Protocol

import numpy as np

from exact_ucrl.compiled.arrays import BoolArray, FloatArray, Indices, Table
from exact_ucrl.compiled.jit import method
from exact_ucrl.compiled.kernels import Kernel, padded
from exact_ucrl.compiled.simd import LANES
from exact_ucrl.core.counts import ROUNDING, Counts, DenseCounts, SparseCounts
from exact_ucrl.core.rows import as_dense, in_blocks
from exact_ucrl.sets import widths
from exact_ucrl.sets.box.greedy import DenseInterval
from exact_ucrl.sets.kl.dual import KLKernel
from exact_ucrl.sets.l1.greedy import DenseGreedy, DenseSupported, SparseGreedy

Rule = tuple[int, int, float, float]  # what a width takes after the visits: S, A, δ and the scale


class Growing(Protocol):
    """Sets whose preset is not `dense_only` have a `sparse_kernel` too, over `SparseCounts`."""

    @method
    def update_row(self, counts: Counts, row: int, visits: float) -> None:
        """Give a row the set that `from_counts` would give it."""

    @method
    def resize_row(self, counts: Counts, row: int, width: float) -> None:
        """Give a row this radius or half-width around its estimate. Infinity is the simplex."""

    @method
    def row_holds(self, counts: Counts, row: int, p: FloatArray) -> bool:
        """Whether a distribution lies in a row's set, up to rounding."""

    @method
    def dense_kernel(self, counts: DenseCounts) -> Kernel:
        """The optimistic step."""


class GrowingL1(NamedTuple):
    rule: Rule
    movable: FloatArray  # min(radius, 2)/2, padded
    order: Indices
    top: FloatArray
    estimate: FloatArray  # scratch space for one row

    def update_row(self, counts: Counts, row: int, visits: float) -> None:
        self.resize_row(counts, row, widths.visited_radius(visits, *self.rule))

    def resize_row(self, counts: Counts, row: int, width: float) -> None:
        self.movable[row] = min(width, 2.0) / 2

    def row_holds(self, counts: Counts, row: int, p: FloatArray) -> bool:
        counts.copy_row(row, counts.scale[row], self.estimate)
        distance = 0.0
        for state in range(len(p)):
            distance += abs(p[state] - self.estimate[state])
        return distance <= 2 * self.movable[row] + ROUNDING

    def dense_kernel(self, counts: DenseCounts) -> DenseGreedy:
        return DenseGreedy(counts.blocks, counts.scale, self.movable, self.order)

    @method
    def sparse_kernel(self, counts: SparseCounts) -> Kernel:
        return SparseGreedy(
            counts.starts, counts.successors, counts.weights, counts.scale, self.movable, self.top
        )


def l1_balls(counts: Counts, learned: BoolArray, rule: Rule) -> GrowingL1:
    movable, order = np.zeros(padded(len(learned))), np.arange(counts.states, dtype=np.uint32)
    movable[: len(learned)] = learned
    return GrowingL1(rule, movable, order, np.zeros(1), np.zeros(counts.states))


class GrowingSupported(NamedTuple):
    """An unvisited row's self-loop may be off its support, but all of that mass is movable."""

    balls: GrowingL1
    allowed: FloatArray  # in blocks
    sizes: FloatArray  # of each row's support

    def update_row(self, counts: Counts, row: int, visits: float) -> None:
        size, (_, _, delta, scale) = self.sizes[row], self.balls.rule
        radius = widths.visited_radius(visits, size, len(self.sizes) / size, delta, scale)
        self.balls.resize_row(counts, row, radius)

    def resize_row(self, counts: Counts, row: int, width: float) -> None:
        self.balls.resize_row(counts, row, width)

    def row_holds(self, counts: Counts, row: int, p: FloatArray) -> bool:
        inside = self.balls.row_holds(counts, row, p)
        for state in range(len(p)):
            inside &= p[state] <= self.allowed[row // LANES, state, row % LANES] + ROUNDING
        return inside

    def dense_kernel(self, counts: DenseCounts) -> Kernel:
        return DenseSupported(self.balls.dense_kernel(counts), self.allowed)


def supported_balls(
    counts: Counts, learned: BoolArray, rule: Rule, support: Table
) -> GrowingSupported:
    """`support` is a model's, for every step or for one that serves all."""
    loops = counts.matrix()[: len(learned)]
    allowed = np.where(learned[:, None], np.resize(as_dense(support), loops.shape), loops) > 0
    sizes = allowed.sum(axis=1, dtype=np.float64)
    return GrowingSupported(l1_balls(counts, learned, rule), in_blocks(allowed), sizes)


class GrowingBox(NamedTuple):
    rule: Rule
    chernoff: bool  # the bounds from counts are Chernoff's, and not Bernstein's
    kernel: DenseInterval
    estimate: FloatArray  # scratch space for one row

    def update_row(self, counts: Counts, row: int, visits: float) -> None:
        counts.copy_row(row, counts.scale[row], self.estimate)
        for state, p in enumerate(self.estimate):
            if self.chernoff:
                bounds = widths.chernoff_row_bounds(p, visits, *self.rule)
            else:
                bounds = widths.bernstein_bounds(p, visits, *self.rule)
            at = row // LANES, state, row % LANES
            self.kernel.lower[at], self.kernel.upper[at] = bounds

    def resize_row(self, counts: Counts, row: int, width: float) -> None:
        counts.copy_row(row, counts.scale[row], self.estimate)
        for state, p in enumerate(self.estimate):
            at = row // LANES, state, row % LANES
            self.kernel.lower[at], self.kernel.upper[at] = max(p - width, 0.0), min(p + width, 1.0)

    def row_holds(self, counts: Counts, row: int, p: FloatArray) -> bool:
        lower, upper, inside = self.kernel.lower, self.kernel.upper, True
        for state in range(len(p)):
            at = row // LANES, state, row % LANES
            inside &= lower[at] - ROUNDING <= p[state] <= upper[at] + ROUNDING
        return inside

    def dense_kernel(self, counts: DenseCounts) -> Kernel:
        return self.kernel


def boxes(counts: Counts, learned: BoolArray, rule: Rule, chernoff: bool = False) -> GrowingBox:
    loops = counts.matrix()[: len(learned)]
    lower, upper = (in_blocks(np.where(learned[:, None], end, loops)) for end in (0.0, 1.0))
    kernel = DenseInterval(lower, upper, np.arange(counts.states, dtype=np.uint32))
    return GrowingBox(rule, chernoff, kernel, np.zeros(counts.states))


class GrowingKL(NamedTuple):
    rule: Rule
    radius: FloatArray
    top: FloatArray
    estimate: FloatArray  # scratch space for one row

    def update_row(self, counts: Counts, row: int, visits: float) -> None:
        self.radius[row] = widths.visited_kl_radius(visits, *self.rule)

    def resize_row(self, counts: Counts, row: int, width: float) -> None:
        self.radius[row] = width

    def row_holds(self, counts: Counts, row: int, p: FloatArray) -> bool:
        counts.copy_row(row, counts.scale[row], self.estimate)
        divergence = 0.0
        for state, seen in enumerate(self.estimate):
            divergence += seen * np.log(seen / p[state]) if seen > 0 else 0.0
        return divergence <= self.radius[row] + ROUNDING

    def dense_kernel(self, counts: DenseCounts) -> Kernel:
        return KLKernel(counts.expectation(), self.radius, self.top)

    def sparse_kernel(self, counts: SparseCounts) -> Kernel:
        return KLKernel(counts.expectation(), self.radius, self.top)


def kl_balls(counts: Counts, learned: BoolArray, rule: Rule) -> GrowingKL:
    return GrowingKL(rule, np.where(learned, np.inf, 0.0), np.zeros(1), np.zeros(counts.states))
