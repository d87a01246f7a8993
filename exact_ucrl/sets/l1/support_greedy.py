"""The greedy step over an L1 ball on a known support: the mass goes to the best state within it.

In the sum of `greedy`, the β/2 joins T_k only from the first supported state on.
"""

from typing import NamedTuple

import numpy as np

from exact_ucrl.compiled.arrays import FloatArray, Indices, IntArray
from exact_ucrl.compiled.kernels import entries_of, sort_descending
from exact_ucrl.compiled.simd import (
    LANES,
    fetch_lanes,
    fetch_soon,
    load,
    minimum,
    multiply_add,
    spread,
    store,
)
from exact_ucrl.sets.l1.greedy import sparse_row_value


class DenseSupported(NamedTuple):
    blocks: FloatArray
    scale: FloatArray
    movable: FloatArray
    allowed: FloatArray  # laid out like `blocks`: 1 on the support, and 0 off it
    order: Indices

    def prepare(self, values: FloatArray) -> None:
        sort_descending(values, self.order, None, 0, len(values))

    def fill(self, values: FloatArray, out: FloatArray, first: int, last: int) -> None:
        states, one = len(values), spread(1.0)
        for row in range(first, last, LANES):
            scale, movable = load(self.scale, row), load(self.movable, row)
            mass = supported = total = spread(0.0)
            for rank in range(1, states):
                # This block is read out of order, so fetch the next one in order.
                fetch_lanes(self.blocks, (row + LANES) * states + rank * LANES)
                fetch_lanes(self.allowed, (row + LANES) * states + rank * LANES)
                fetch_soon(self.blocks, row * states, self.order, rank)
                fetch_soon(self.allowed, row * states, self.order, rank)
                state = self.order[np.uintp(rank - 1)]
                at = row * states + state * LANES
                mass = multiply_add(load(self.blocks, at), scale, mass)
                supported = multiply_add(load(self.allowed, at), one, supported)
                held = minimum(multiply_add(minimum(supported, one), movable, mass), one)
                drop = values[state] - values[self.order[np.uintp(rank)]]
                total = multiply_add(held, spread(drop), total)
            store(out, row, minimum(total, spread(values[self.order[0]])))


class SparseSupported(NamedTuple):
    """Each row lists its whole support, with weight 0 where the estimate has none."""

    starts: IntArray
    successors: Indices  # with `weights`, a copy that the kernel reorders within each row
    weights: FloatArray
    scale: FloatArray
    movable: FloatArray

    def prepare(self, values: FloatArray) -> None:
        pass

    def fill(self, values: FloatArray, out: FloatArray, first: int, last: int) -> None:
        for row in range(first, last):
            top = 0.0
            for at in entries_of(self.starts, row):
                top = max(top, values[self.successors[at]])
            out[row] = sparse_row_value(self, values, row, top)
