"""KL balls that follow an agent's counts row by row. See `GrowingSet`."""

from typing import Any, NamedTuple

import numpy as np

from exact_ucrl.compiled.arrays import FloatArray
from exact_ucrl.core.counts import ROUNDING, Counts
from exact_ucrl.sets.kl.dual import DenseKL, SparseKL
from exact_ucrl.sets.widths import visited_kl_radius


class GrowingKL(NamedTuple):
    radius: FloatArray
    delta: float
    scale: float
    top: FloatArray
    estimate: FloatArray  # scratch space for one row

    def update_row(self, counts: Counts, row: int, visits: float) -> None:
        states = len(self.estimate)
        actions = len(self.radius) // states
        self.radius[row] = visited_kl_radius(visits, states, actions, self.delta, self.scale)

    def resize_row(self, counts: Counts, row: int, width: float) -> None:
        self.radius[row] = width

    def row_holds(self, counts: Counts, row: int, p: FloatArray) -> Any:
        counts.copy_row(row, counts.scale[row], self.estimate)
        divergence = 0.0
        for state, seen in enumerate(self.estimate):
            divergence += seen * np.log(seen / p[state]) if seen > 0 else 0.0
        return divergence <= self.radius[row] + ROUNDING

    def dense_kernel(self, counts: Any) -> Any:
        return DenseKL(counts.blocks, self.radius, self.top)

    def sparse_kernel(self, counts: Any) -> Any:
        return SparseKL(counts.starts, counts.successors, counts.weights, self.radius, self.top)
