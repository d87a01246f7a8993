"""The greedy step over intervals: start at the lower bounds, and pour the rest in from the best.

With the states in descending order of value, let W_k be the width of the first k + 1 intervals,
and let the slack be 1 − Σ lower. Summing by parts, with the least value at 0,

    max p·v = Σ lower·v + Σ_k min(W_k, slack)·(v_k − v_{k+1}).

The result is divided by the mass placed, which is 1 unless the bounds miss 1 by rounding.
"""

from typing import Any, NamedTuple

import numpy as np

from exact_ucrl.compiled import simd
from exact_ucrl.compiled.arrays import FloatArray, Indices, IntArray
from exact_ucrl.compiled.jit import inline, jit
from exact_ucrl.compiled.kernels import sort_descending
from exact_ucrl.compiled.simd import LANES, add, load, minimum, multiply_add, spread, subtract

_STRIDE = 64  # states between two looks at whether a block has any slack left


@inline
def _add_lower(
    kernel: "DenseInterval", values: FloatArray, block: int, state: int, sums: Any
) -> Any:
    """Add one state to a block's (Σ lower, Σ lower·v)."""
    lower = load(kernel.lower, block + state * LANES)
    worth = spread(values[np.uintp(state)])
    return add(sums[0], lower), multiply_add(lower, worth, sums[1])


class DenseInterval(NamedTuple):
    lower: FloatArray
    upper: FloatArray
    order: Indices  # any permutation of the states, kept from one backup to the next

    def prepare(self, values: FloatArray) -> None:
        sort_descending(values, self.order, None, 0, len(values))

    def fill(self, values: FloatArray, out: FloatArray, first: int, last: int) -> None:
        if first >= last:
            return
        states, one = len(values), spread(1.0)
        ahead = none = spread(0.0), spread(0.0)
        for state in range(states):
            ahead = _add_lower(self, values, first * states, state, ahead)
        poured = 0  # states that the last block poured into
        for row in range(first, last, LANES):
            # Pouring reads out of order. Meanwhile, the next block is summed and fetched in order.
            block, deep = row * states, poured == states
            next_block = block + states * LANES if row + LANES < last else block
            (mass, total), ahead = ahead, none
            slack = subtract(one, minimum(mass, one))
            width, value, poured = spread(0.0), values[self.order[0]], 0
            while poured < states:
                until = min(poured + _STRIDE, states)
                for rank in range(poured, until):
                    ahead = _add_lower(self, values, next_block, rank, ahead)
                    state = self.order[np.uintp(rank)]
                    fetched = rank if deep else np.intp(state)
                    simd.fetch_lanes(self.upper, next_block + fetched * LANES)
                    simd.fetch_soon(self.upper, block, self.order, rank)
                    drop, value = value - values[state], values[state]
                    total = multiply_add(minimum(width, slack), spread(drop), total)
                    at = block + state * LANES
                    room = subtract(load(self.upper, at), load(self.lower, at))
                    width = add(width, room)
                poured = until
                left = subtract(slack, minimum(width, slack))
                if poured < states and simd.all_spent(left, out, row, last):
                    break
            for state in range(poured, states):
                ahead = _add_lower(self, values, next_block, state, ahead)
            width = minimum(width, slack)
            total, mass = multiply_add(width, spread(value), total), add(mass, width)
            simd.store(out, row, minimum(simd.divide(total, mass), spread(values[self.order[0]])))


@inline
def _pour_unlisted(
    kernel: "SparseInterval", values: FloatArray, first: int, last: int, each: float, left: float
) -> tuple[float, float]:
    """The mass and the worth of pouring up to `each` into every rank from first to last."""
    if left >= each * (last - first):
        return each * (last - first), each * (kernel.sums[last] - kernel.sums[first])
    full = min(int(left / each), last - first - 1)
    worth = each * (kernel.sums[first + full] - kernel.sums[first])
    return left, worth + (left - each * full) * values[kernel.order[first + full]]


class SparseInterval(NamedTuple):
    """A state that a row does not list has the interval [0, unlisted[row]].

    A row costs its listed states alone, since sums of sorted values serve the gaps between them.
    """

    starts: IntArray
    successors: Indices  # with `places`, a copy that the kernel reorders within each row
    places: IntArray  # where each successor's bounds are
    lower: FloatArray
    upper: FloatArray
    unlisted: FloatArray
    order: Indices  # all states; empty, like the next two, if `unlisted` is all zero
    rank: IntArray
    sums: FloatArray  # sums[k] is the total value of the best k states

    def prepare(self, values: FloatArray) -> None:
        sort_descending(values, self.order, None, 0, len(self.order))
        total = lost = 0.0
        for rank, state in enumerate(self.order):
            term = values[state] - lost  # Kahan's sum: the error must not grow with the states
            total, lost = total + term, ((total + term) - total) - term
            self.rank[state], self.sums[rank + 1] = rank, total

    def fill(self, values: FloatArray, out: FloatArray, first: int, last: int) -> None:
        for row in range(first, last):
            start, end, each = self.starts[row], self.starts[row + 1], self.unlisted[row]
            sort_descending(values, self.successors, self.places, start, end)
            mass = total = 0.0
            for at in range(np.uintp(start), np.uintp(end)):
                lower = self.lower[np.uintp(self.places[at])]
                mass, total = mass + lower, total + lower * values[self.successors[at]]
            left, passed = max(1 - mass, 0.0), 0
            mass += left
            for at in range(np.uintp(start), np.uintp(end)):
                state, place = self.successors[at], np.uintp(self.places[at])
                if each > 0:
                    taken, worth = _pour_unlisted(
                        self, values, passed, self.rank[state], each, left
                    )
                    left, total, passed = left - taken, total + worth, self.rank[state] + 1
                taken = min(self.upper[place] - self.lower[place], left)
                left, total = left - taken, total + taken * values[state]
                if left == 0:
                    break
            if each > 0 and left > 0:
                taken, worth = _pour_unlisted(self, values, passed, len(values), each, left)
                left, total = left - taken, total + worth
            out[row] = total / (mass - left)


@inline
def pour(p: FloatArray, upper: FloatArray, order: IntArray) -> None:
    """Raise p from the lower bounds to a distribution, filling the entries of `order` in turn."""
    mass = 0.0
    for at in order:
        mass += p[at]
    left = max(1 - mass, 0.0)
    mass += left
    for at in order:
        taken = min(upper[at] - p[at], left)
        p[at], left = min(p[at] + taken, upper[at]), left - taken
    for at in order:
        p[at] /= mass - left


@jit
def pour_dense(rows: FloatArray, upper: FloatArray, order: IntArray) -> None:
    for row in range(len(rows)):
        pour(rows[row], upper[row], order)


@jit
def pour_sparse(starts: IntArray, entries: FloatArray, upper: FloatArray, order: IntArray) -> None:
    """`order` lists the stored entries row by row, each row's in descending order of value."""
    for row in range(len(starts) - 1):
        pour(entries, upper, order[starts[row] : starts[row + 1]])
