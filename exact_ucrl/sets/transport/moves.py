"""The moves of mass that are worth paying for in a transport ball, steepest first.

Mass at a source i can go to any j, for the cost dᵢⱼ and the value vⱼ. Only the corners of the
rising upper hull of the points (dᵢⱼ, vⱼ) are worth going to. They are the source's stops, and the
moves from one stop to the next earn less and less for their cost.

With dᵢⱼ = wᵢ + wⱼ, every source's first move leads onto one hull, that of the points (wⱼ, vⱼ). So
weighted L1 has at most 2S stops, where other costs may have S².
"""

from typing import NamedTuple, Protocol

import numpy as np

from exact_ucrl.compiled.arrays import FloatArray, Indices, IntArray
from exact_ucrl.compiled.jit import inline, method
from exact_ucrl.compiled.kernels import sort_descending

END = -1  # follows a last stop
SHARED = -1  # the source of a stop that holds all the mass which has moved so far


class Stops(NamedTuple):
    """The mass of source i starts at stop i. The other fields describe the move out of a stop."""

    state: Indices
    source: IntArray
    next_stop: IntArray
    cost: FloatArray  # for a unit of mass, like `gain`
    gain: FloatArray
    slope: FloatArray  # gain/cost
    order: Indices  # the stops that have a move, steepest first
    sizes: IntArray  # two numbers: of stops, and of moves


def new_stops(room: int) -> Stops:
    state, order = (np.empty(room, np.uint32) for _ in range(2))
    source, next_stop = (np.empty(room, np.int64) for _ in range(2))
    cost, gain, slope = (np.empty(room) for _ in range(3))
    return Stops(state, source, next_stop, cost, gain, slope, order, np.zeros(2, np.int64))


class Costs(Protocol):
    @method
    def list_stops(self, values: FloatArray, stops: Stops) -> None:
        """Set the stops for these values."""


@inline
def _link(stops: Stops, stop: int, next_stop: int, cost: float, gain: float) -> None:
    stops.next_stop[stop], stops.cost[stop], stops.gain[stop] = next_stop, cost, gain
    stops.slope[stop] = gain / cost


@inline
def _list_hull(
    stops: Stops, first: int, end: int, costs: FloatArray, nearest: Indices, values: FloatArray
) -> int:
    """Lay the rising upper hull of (costs, values) from the stop `first` on.

    `nearest` has the states by rising cost. New stops are taken from `end`; return its new value.
    """
    begin = end
    best = values[stops.state[first]]
    for state in nearest:
        if values[state] <= best:
            continue
        best = values[state]
        if costs[state] == costs[stops.state[first]]:
            stops.state[first] = state
            continue
        while True:  # drop the corners that this state puts under the hull
            last = end - 1 if end > begin else first
            corner = stops.state[last]
            cost, gain = costs[state] - costs[corner], best - values[corner]
            if last == first or gain / cost < stops.slope[last - 1 if last > begin else first]:
                break
            end -= 1
        stops.state[end], stops.source[end] = state, stops.source[first]
        _link(stops, last, end, cost, gain)
        end += 1
    stops.next_stop[end - 1 if end > begin else first] = END
    return end


class TableCosts(NamedTuple):
    table: FloatArray  # [i, j]
    nearest: Indices  # [i]: the states by rising cost from i

    def list_stops(self, values: FloatArray, stops: Stops) -> None:
        end = len(values)
        for source in range(len(values)):
            stops.state[source] = stops.source[source] = source
            end = _list_hull(stops, source, end, self.table[source], self.nearest[source], values)
        moves = 0
        for stop in range(end):
            if stops.next_stop[stop] != END:
                stops.order[moves] = stop
                moves += 1
        sort_descending(stops.slope, stops.order, None, 0, moves)
        stops.sizes[0], stops.sizes[1] = end, moves


@inline
def _join(stops: Stops, source: int, corner: int, weights: FloatArray, values: FloatArray) -> None:
    state = stops.state[corner]
    _link(stops, source, corner, weights[source] + weights[state], values[state] - values[source])


class WeightCosts(NamedTuple):
    weights: FloatArray
    lightest: Indices  # the states by rising weight
    sources: Indices  # any permutation of the states, kept from one backup to the next

    def list_stops(self, values: FloatArray, stops: Stops) -> None:
        states = first = len(values)
        stops.state[first], stops.source[first] = self.lightest[0], SHARED
        end = _list_hull(stops, first, first + 1, self.weights, self.lightest, values)

        for source in range(states):
            stops.state[source] = stops.source[source] = source
            low, high = first, end - 1
            while low < high:  # it joins at the first corner from which the hull is less steep
                corner = (low + high) // 2
                _join(stops, source, corner, self.weights, values)
                if stops.slope[corner] > stops.slope[source]:
                    low = corner + 1
                else:
                    high = corner
            _join(stops, source, low, self.weights, values)
        sort_descending(stops.slope, self.sources, None, 0, states)

        # Merge the two lists by corner and not by slope, so that rounding cannot undo the order.
        moves, corner = 0, first
        for source in self.sources:
            if stops.slope[source] <= 0:
                stops.next_stop[source] = END
                continue
            while corner < stops.next_stop[source]:
                stops.order[moves] = corner
                moves, corner = moves + 1, corner + 1
            _join(stops, source, corner, self.weights, values)
            stops.order[moves] = source
            moves += 1
        for stop in range(corner, end - 1):
            stops.order[moves] = stop
            moves += 1
        stops.sizes[0], stops.sizes[1] = end, moves
