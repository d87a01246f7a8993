"""The greedy step over a transport ball: spend the budget on the moves that earn most for it.

All rows share one list of moves (see `moves`), and each row takes them until its budget is spent.
"""

from typing import Any, NamedTuple

import numpy as np

from exact_ucrl.compiled import simd
from exact_ucrl.compiled.arrays import FloatArray, Indices, IntArray
from exact_ucrl.compiled.jit import inline, jit
from exact_ucrl.compiled.kernels import entries_of
from exact_ucrl.compiled.simd import LANES, divide, load, minimum, multiply, multiply_add, spread
from exact_ucrl.sets.transport.moves import END, SHARED, Costs, Stops

_STRIDE = 32  # moves between two looks at whether a block has any budget left


class DenseTransport(NamedTuple):
    blocks: FloatArray
    scale: FloatArray
    budget: FloatArray  # padded like `scale`
    costs: Costs
    stops: Stops

    def prepare(self, values: FloatArray) -> None:
        self.costs.list_stops(values, self.stops)

    def fill(self, values: FloatArray, out: FloatArray, first: int, last: int) -> None:
        stops, states, zero = self.stops, len(values), spread(0.0)
        moves = stops.sizes[1]
        for row in range(first, last, LANES):
            scale, total, moved = load(self.scale, row), zero, zero
            for state in range(states):
                weights = load(self.blocks, row * states + state * LANES)
                total = multiply_add(weights, spread(values[stops.state[state]]), total)
            left = divide(load(self.budget, row), scale)  # in the units of the row's weights
            for start in range(0, moves, _STRIDE):
                for stop in stops.order[start : min(start + _STRIDE, moves)]:
                    cost, weights = spread(stops.cost[stop]), moved
                    if stops.source[stop] != SHARED:
                        weights = load(self.blocks, row * states + stops.source[stop] * LANES)
                        moved = simd.add(moved, weights)
                    spent = minimum(multiply(weights, cost), left)
                    total = multiply_add(divide(spent, cost), spread(stops.gain[stop]), total)
                    left = simd.subtract(left, spent)
                if simd.all_spent(left, out, row, last):
                    break
            simd.store(out, row, multiply(total, scale))


class SparseTransport(NamedTuple):
    """A row merges the moves of its own successors alone."""

    starts: IntArray
    successors: Indices
    weights: FloatArray
    scale: FloatArray
    budget: FloatArray
    costs: Costs
    stops: Stops
    reached: IntArray  # for each stored entry, the stop at which its mass is

    def prepare(self, values: FloatArray) -> None:
        self.costs.list_stops(values, self.stops)

    def fill(self, values: FloatArray, out: FloatArray, first: int, last: int) -> None:
        for row in range(first, last):
            out[row] = _spend(self, values, row)[0] * self.scale[row]


@inline
def _spend(kernel: SparseTransport, values: FloatArray, row: int) -> tuple[float, Any, float]:
    """Move a sparse row. Return its worth, and which entry sends what weight one stop further."""
    stops, reached = kernel.stops, kernel.reached
    total, left = 0.0, kernel.budget[row] / kernel.scale[row]
    for at in entries_of(kernel.starts, row):
        reached[at] = kernel.successors[at]
        total += kernel.weights[at] * values[stops.state[kernel.successors[at]]]
    while left > 0:
        steepest, slope = np.int64(-1), -1.0
        for at in entries_of(kernel.starts, row):
            stop = np.uintp(reached[at])
            if stops.next_stop[stop] != END and stops.slope[stop] > slope:
                steepest, slope = np.int64(at), stops.slope[stop]
        if steepest < 0:
            break
        stop, weight = np.uintp(reached[steepest]), kernel.weights[steepest]
        if left < weight * stops.cost[stop]:
            part = left / stops.cost[stop]
            return total + part * stops.gain[stop], steepest, part
        total += weight * stops.gain[stop]
        left -= weight * stops.cost[stop]
        reached[steepest] = stops.next_stop[stop]
    return total, -1, 0.0


@jit
def move_sparse(
    kernel: SparseTransport, values: FloatArray, states: IntArray, chances: FloatArray
) -> None:
    """Write a prepared kernel's optima as sparse rows, each with one more entry at its end."""
    stops = kernel.stops
    for row in range(len(kernel.starts) - 1):
        _, split, part = _spend(kernel, values, row)
        extra = kernel.starts[row + 1] + row
        states[extra], chances[extra] = 0, part * kernel.scale[row]
        for at in range(kernel.starts[row], kernel.starts[row + 1]):
            stop, weight = kernel.reached[at], kernel.weights[at]
            if at == split:
                states[extra], weight = stops.state[stops.next_stop[stop]], max(weight - part, 0.0)
            states[at + row], chances[at + row] = stops.state[stop], weight * kernel.scale[row]


@jit
def move_dense(
    kernel: DenseTransport, values: FloatArray, rows: FloatArray, mass: FloatArray
) -> None:
    """Turn dense rows into a prepared kernel's optima. `mass` has room for every stop."""
    stops, states = kernel.stops, len(values)
    for stop in range(stops.sizes[0]):
        mass[stop] = 0
    for row in range(len(rows)):
        p, left, taken = rows[row], kernel.budget[row], 0
        for state in range(states):
            mass[state], p[state] = p[state], 0.0
        while left > 0 and taken < stops.sizes[1]:
            stop, taken = stops.order[taken], taken + 1
            moved = min(mass[stop], left / stops.cost[stop])
            left = left - moved * stops.cost[stop] if moved == mass[stop] else 0.0
            mass[stop] -= moved
            mass[np.uintp(stops.next_stop[stop])] += moved
        for state in range(states):
            p[stops.state[state]] += mass[state]
        for stop in stops.order[:taken]:
            reached = np.uintp(stops.next_stop[stop])
            p[stops.state[reached]] += mass[reached]
            mass[reached] = 0
