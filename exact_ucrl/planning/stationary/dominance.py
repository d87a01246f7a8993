"""Shrink a node to a core that holds one of its best models, whatever the cutoff.

Take a ranking of some pairs of states. Any row p can shift mass to states ranked above until no
shift is left; call it p̃ then, and *settled*. If the ranking is true of the optimal values W of the
settled model P̃ at every step, then for any policy, with d its occupancy under P,

    value(P̃) − value(P, policy) ≥ Σₕ Σₛ d[h, s]·(P̃ − P)[s, a]·W[h+1] ≥ 0.

Only the values of settled models appear, and they vary far less than those of the whole node. So
the ranking starts as that of the extended values, and loses pairs until it can be proved of the
models that it settles. This is what closes problems whose best states are nearly tied.
"""

from typing import NamedTuple

import numpy as np

from exact_ucrl.compiled.jit import jit, subroutine
from exact_ucrl.planning.stationary.cuts import (
    Bounds,
    Node,
    begin,
    best_row,
    extended_bound,
    row_of,
)
from exact_ucrl.planning.stationary.row import (
    MARGIN,
    Array,
    Row,
    clip,
    copy,
    dot,
    maximise,
    sort,
)

_ATTEMPTS = 12


class Core(NamedTuple):
    """A ranking, and a node around the models that it settles."""

    node: Node
    above: Array  # [S, S]: whether state i is ranked above state k
    unused: Array  # [S·A]: the most mass that a settled row could still move within its ball
    q_upper: Array  # [A]: upper bounds on one state's q
    ranges: Array  # [5, S]: middle, error, typical, and the two ends of W[h]


def new_core(node: Node) -> Core:
    rows, states = node.low.shape
    low, high = np.zeros((2, rows, states))
    return Core(
        Node(node.estimate, node.radius, low, high, np.zeros_like(node.allowed)),
        np.zeros((states, states), np.bool_),
        np.zeros(rows),
        np.zeros(rows // states),
        np.zeros((5, states)),
    )


@subroutine
def enclose(row: Row, above: Array, low: Array, high: Array, base: Array) -> float:
    """Fill the box of the settled rows, and return how much of its budget one can leave unused.

    A state gets most if it comes right after those above it, and least right before those below.
    """
    add, remove = clip(row, base)
    unused = min(add, remove)
    for i in range(len(base)):
        room_above = spare_rest = room_rest = spare_below = 0.0
        for k in range(len(base)):
            if k != i:
                room, spare = row.high[k] - base[k], base[k] - row.low[k]
                room_above += room * above[k, i]
                spare_rest += spare * (1 - above[k, i])
                room_rest += room * (1 - above[i, k])
                spare_below += spare * above[i, k]
        most = base[i] + max(add - room_above, 0.0) - max(remove - spare_rest, 0.0)
        least = base[i] + max(add - room_rest, 0.0) - max(remove - spare_below, 0.0)
        low[i] = min(max(least - MARGIN, row.low[i]), row.high[i])
        high[i] = max(min(most + MARGIN, row.high[i]), row.low[i])
        # With budget to spare, a state is full or else all those below it are drained.
        unused = min(unused, max(add - (row.high[i] - base[i]), remove - spare_below))
    return max(unused, 0.0)


@subroutine
def _most_if_spent(row: Row, unused: float, g: Array, order: Array, base: Array) -> float:
    """A bound on p·g over the rows that leave at most `unused` unmoved, even to their cost."""
    add, remove = clip(row, base)
    unused = min(unused, min(add, remove))
    add, remove = add - unused, remove - unused
    total = dot(base, g) + unused * (g[order[-1]] - g[order[0]])
    for k in range(len(order)):
        taker, giver = order[len(order) - 1 - k], order[k]
        added = min(add, row.high[taker] - base[taker])
        removed = min(remove, base[giver] - row.low[giver])
        total += added * g[taker] - removed * g[giver]
        add, remove = add - added, remove - removed
    return total


@subroutine
def _extreme(
    row: Row, unused: float, sign: float, ranges: Array, scratch: Array, order: Array
) -> float:
    """A bound above sign·(p·middle + (p − typical)·e), for settled p and |e| ≤ error."""
    middle, error, typical = ranges[0], ranges[1], ranges[2]
    g, p = scratch[0], scratch[1]
    constant = 0.0
    for j in range(len(g)):
        # On the box, |p − typical| lies below its chord.
        left, right = abs(row.low[j] - typical[j]), abs(row.high[j] - typical[j])
        slope = (right - left) / max(row.high[j] - row.low[j], MARGIN)
        g[j] = sign * middle[j] + slope * error[j]
        constant += (left - slope * row.low[j]) * error[j]
    sort(g, order)
    maximise(row, order, p)
    return constant + min(dot(p, g), _most_if_spent(row, unused, g, order, p))


@subroutine
def prove(node: Node, rewards: Array, core: Core, bounds: Bounds) -> int:
    """Remove the pairs that may fail in a settled model. Return their number, or −1 to give up.

    Up to a constant for each step, W[h] lies within middle ± error. Taking one `typical` row away
    from all rows changes only that constant, and keeps the errors from adding up over the steps.
    """
    inner, above, unused, q_upper, ranges = core
    middle, error, typical, worst, best = ranges[0], ranges[1], ranges[2], ranges[3], ranges[4]
    _, states, actions = rewards.shape
    rising, falling = bounds.ranks[0, 0], bounds.ranks[1, 0]
    # Any row would be sound. The median of the low sides of the best actions' boxes proves most.
    for j in range(states):
        for s in range(states):
            worst[s] = inner.low[best_row(node, bounds, 0, s), j]
        sort(worst, rising)
        typical[j] = (worst[rising[states // 2]] + worst[rising[(states - 1) // 2]]) / 2
        middle[j] = error[j] = 0.0
    removed = 0
    for h in range(len(node.allowed) - 1, -1, -1):
        for s in range(states):
            worst[s] = best[s] = -np.inf
            for a in range(actions):
                row, q_upper[a] = s * actions + a, -np.inf
                if node.allowed[h, row]:
                    box = row_of(inner, row)
                    rise = _extreme(box, unused[row], 1.0, ranges, bounds.scratch, rising)
                    q_upper[a] = rewards[h, s, a] + rise
                    best[s] = max(best[s], q_upper[a])
                    if q_upper[a] > worst[s]:
                        fall = _extreme(box, unused[row], -1.0, ranges, bounds.scratch, falling)
                        worst[s] = max(worst[s], rewards[h, s, a] - fall)
            for a in range(actions):
                inner.allowed[h, s * actions + a] = q_upper[a] >= min(worst[s], best[s]) - MARGIN
        for i in range(states):
            middle[i], error[i] = (best[i] + worst[i]) / 2 - best[0], abs(best[i] - worst[i]) / 2
            for k in range(states if h > 0 else 0):
                if above[i, k] and worst[i] < best[k] - MARGIN:
                    above[i, k] = False
                    removed += 1
            if error[i] > 1.0:  # too wide to rank anything, and it would grow without bound
                return -1
    return removed


@jit
def keep_core(node: Node, rewards: Array, bounds: Bounds, core: Core) -> bool:
    """Shrink the node. False if it is empty, or no ranking was proved."""
    begin(bounds)
    if extended_bound(node, rewards, 0, bounds) == -np.inf:
        return False
    values, inner, states = bounds.values, core.node, rewards.shape[1]
    for i in range(states):
        for k in range(states):
            # Ties go by index, so that the ranking has no cycle.
            above = values[1, i] > values[1, k] or i < k
            for h in range(1, len(values) - 1):
                above &= values[h, i] >= values[h, k]
            core.above[i, k] = above
    removed, attempts = 1, 0
    while removed > 0 and attempts < _ATTEMPTS:
        for row in range(len(node.radius)):
            low, high, base = inner.low[row], inner.high[row], bounds.scratch[0]
            core.unused[row] = enclose(row_of(node, row), core.above, low, high, base)
        removed, attempts = prove(node, rewards, core, bounds), attempts + 1
    if removed != 0:
        return False
    copy(inner.low, node.low)
    copy(inner.high, node.high)
    copy(inner.allowed, node.allowed)
    return True
