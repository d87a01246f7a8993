"""The greedy step over an L1 ball: move up to β/2 of mass from the worst states to the best one.

With the states in descending order of value, let T_k be the estimate's mass on the first k + 1.
After the move that mass is min(T_k + β/2, 1). Summing by parts, with the least value at 0,

    max p·v = Σ_k min(T_k + β/2, 1)·(v_k − v_{k+1}),

which has no branch, and adds only terms that are not negative. On a known support the mass goes to
the best state within it, so the sum starts at that state.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from exact_ucrl.compiled import simd
from exact_ucrl.compiled.arrays import FloatArray, Indices, IntArray
from exact_ucrl.compiled.jit import allocating, inline, jit
from exact_ucrl.compiled.kernels import centre, entries_of, largest, sort_descending
from exact_ucrl.compiled.simd import LANES, load, minimum, multiply_add, spread, store
from exact_ucrl.core.validation import FLOAT, MAX_MAGNITUDE

_CACHED_ENTRIES = 2**17  # a larger estimate comes from far memory, and is worth prefetching
_NEAR_STATES = 256  # up to here a block that was fetched stays in the nearest cache


class DenseGreedy(NamedTuple):
    blocks: FloatArray
    scale: FloatArray
    movable: FloatArray  # min(β, 2)/2 for each row, padded like `scale`
    order: Indices  # any permutation of the states, kept from one backup to the next

    def prepare(self, values: FloatArray) -> None:
        sort_descending(values, self.order, None, 0, len(values))

    def fill(self, values: FloatArray, out: FloatArray, first: int, last: int) -> None:
        states = len(values)
        far = states * len(self.scale) > _CACHED_ENTRIES
        top = values[self.order[0]]
        for row in range(first, last, LANES):
            scale, mass, total = load(self.scale, row), load(self.movable, row), spread(0.0)
            state, value = self.order[0], top
            for rank in range(1, states):
                if far:  # blocks are read out of order: fetch the next one, and what is due soon
                    simd.fetch_lanes(self.blocks, (row + LANES) * states + rank * LANES)
                    if states > _NEAR_STATES:
                        simd.fetch_soon(self.blocks, row * states, self.order, rank)
                mass = multiply_add(load(self.blocks, row * states + state * LANES), scale, mass)
                state = self.order[np.uintp(rank)]
                drop, value = value - values[state], values[state]
                total = multiply_add(minimum(mass, spread(1.0)), spread(drop), total)
            store(out, row, minimum(total, spread(top)))


@inline
def _sparse_row_value(kernel: "SparseGreedy", values: FloatArray, row: int, top: float) -> float:
    """One sparse row's maximum, when the state that receives the mass is worth `top`.

    The kernel's own copy of the row stays sorted, and is sorted again only when the order changes.
    """
    if kernel.movable[row] >= 1:  # the whole simplex, as for most pairs of a large log
        return top
    first, last = kernel.starts[row], kernel.starts[np.uintp(row) + np.uintp(1)]
    while True:
        mass, total, value, least_drop = kernel.movable[row], 0.0, top, 0.0
        for at in range(np.uintp(first), np.uintp(last)):
            drop, value = value - values[kernel.successors[at]], values[kernel.successors[at]]
            total += min(mass, 1.0) * drop
            mass += kernel.weights[at] * kernel.scale[row]
            least_drop = min(least_drop, drop)
        if least_drop == 0:
            return min(total + value, top)
        sort_descending(values, kernel.successors, kernel.weights, first, last)


class SparseGreedy(NamedTuple):
    starts: IntArray
    successors: Indices  # with `weights`, a copy that the kernel reorders within each row
    weights: FloatArray
    scale: FloatArray
    movable: FloatArray
    top: FloatArray  # one number: the largest value

    def prepare(self, values: FloatArray) -> None:
        self.top[0] = largest(values)

    def fill(self, values: FloatArray, out: FloatArray, first: int, last: int) -> None:
        for row in range(np.uintp(first), np.uintp(last)):  # unsigned, so that no index wraps
            out[row] = _sparse_row_value(self, values, row, self.top[0])


class DenseSupported(NamedTuple):
    balls: DenseGreedy
    allowed: FloatArray  # laid out like the balls' blocks: 1 on the support, and 0 off it

    def prepare(self, values: FloatArray) -> None:
        self.balls.prepare(values)

    def fill(self, values: FloatArray, out: FloatArray, first: int, last: int) -> None:
        blocks, order, states = self.balls.blocks, self.balls.order, len(values)
        for row in range(first, last, LANES):
            scale, mass = load(self.balls.scale, row), load(self.balls.movable, row)
            total, started, one = spread(0.0), spread(0.0), spread(1.0)
            for rank in range(1, states):
                for table in blocks, self.allowed:  # read out of order, so fetched ahead
                    simd.fetch_lanes(table, (row + LANES) * states + rank * LANES)
                    simd.fetch_soon(table, row * states, order, rank)
                state = order[np.uintp(rank - 1)]
                at = row * states + state * LANES
                mass = multiply_add(load(blocks, at), scale, mass)
                started = minimum(simd.add(started, load(self.allowed, at)), one)
                drop = values[state] - values[order[np.uintp(rank)]]
                total = multiply_add(minimum(mass, started), spread(drop), total)
            store(out, row, minimum(total, spread(values[order[0]])))


class SparseSupported(NamedTuple):
    balls: SparseGreedy
    starts: IntArray
    allowed: Indices  # each row's states, from starts[row] on

    def prepare(self, values: FloatArray) -> None:
        pass

    def fill(self, values: FloatArray, out: FloatArray, first: int, last: int) -> None:
        for row in range(np.uintp(first), np.uintp(last)):
            top = 0.0
            for at in entries_of(self.starts, row):
                top = max(top, values[self.allowed[at]])
            out[row] = _sparse_row_value(self.balls, values, row, top)


@inline
def drain(p: FloatArray, order: IntArray | Indices, best: int, movable: float) -> None:
    """Move up to `movable` of p's mass to `best`, taking first from the end of `order`."""
    left = movable
    moved = 0.0
    for rank in range(len(order) - 1, -1, -1):
        if left <= 0:
            break
        if order[rank] != best:
            taken = min(p[order[rank]], left)
            p[order[rank]] -= taken
            left -= taken
            moved += taken
    p[best] = min(p[best] + moved, 1.0)


@jit
def drain_dense(rows: FloatArray, movable: FloatArray, order: IntArray, best: IntArray) -> None:
    for row in range(len(rows)):
        drain(rows[row], order, best[row], movable[row])


@jit
def drain_sparse(
    starts: IntArray, weights: FloatArray, movable: FloatArray, values: FloatArray, order: Indices
) -> None:
    """Drain rows that each store their best state. `values` and `order` go by stored entry."""
    for row in range(len(starts) - 1):
        first, last = starts[row], starts[row + 1]
        sort_descending(values, order, None, first, last)
        drain(weights, order[first:last], order[first], movable[row])


# One row alone is all overhead, so its checks, its sort and `drain` are a single compiled call.
# Input that is not plain is left to the general path, which names what is wrong with it.


def _is_vector(data: object) -> bool:
    return type(data) is np.ndarray and data.dtype == FLOAT and data.ndim == 1


@jit
def is_ball(estimate: FloatArray, radius: float) -> bool:
    total = least = 0.0
    for weight in estimate:
        total += weight
        least = min(least, weight)
    return least >= 0 and abs(total - 1) <= 1e-12 and radius >= 0


@allocating
def _step_in_place(
    p: FloatArray, radius: float, values: FloatArray, ascending: IntArray, sign: int
) -> float:
    """Turn the estimate p into the optimum, and return its value: NaN if the input is not plain."""
    if not is_ball(p, radius):
        return np.nan
    states = len(p)
    centred, order, total = np.empty(states), np.empty(states, np.uint32), 0.0
    for state in range(states):
        if not abs(values[state]) <= MAX_MAGNITUDE:
            return np.nan
        order[state] = ascending[states - 1 - state if sign > 0 else state]
        total += p[state]
    for state in range(states):
        p[state] /= total
    low = centre(values, sign, centred)
    sort_descending(centred, order, None, 0, states)  # settles the ties
    drain(p, order, order[0], min(radius, 2.0) / 2)
    value = 0.0
    for state in range(states):
        value += p[state] * centred[state]
    return sign * (min(value, centred[order[0]]) + low) + 0.0


def step_alone(
    estimate: Any, radius: Any, values: Any, sign: int
) -> tuple[float, FloatArray] | None:
    """One row's value and distribution, or None if the input is not plain."""
    floats = _is_vector(estimate) and _is_vector(values) and isinstance(radius, float)
    if not floats or len(estimate) != len(values):
        return None
    p, values = estimate.copy(), values if values.flags.carray else values.copy()
    value = _step_in_place(p, radius, values, values.argsort(), sign)
    return None if math.isnan(value) else (value, p)
