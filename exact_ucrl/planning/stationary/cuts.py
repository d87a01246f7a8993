"""Bound a node of the search, and cut from it what cannot beat the cutoff.

A node is a box low ≤ P ≤ high and a mask of the actions allowed at each step and state. Let V and Q
be the extended values over the node, and d[h, s] the probability of being in s at step h. Any model
and policy of the node have the value

    V[0, start] − Σₕ Σₛ d[h, s]·(V[h, s] − r[s, a] − P[s, a]·V[h+1]),   a = policy[h, s],

and no term of the sum is negative. A row that must serve several steps cannot make all its terms
zero, and a lower bound on d turns that into a loss that every model of the node suffers.
"""

from typing import NamedTuple

import numpy as np

from exact_ucrl.compiled.jit import subroutine
from exact_ucrl.planning.stationary.row import (
    MARGIN,
    Array,
    Row,
    dot,
    maximise,
    shrink,
    sort,
    tighten,
)

ROUNDS = 30
_WORTH_ANOTHER_ROUND = 0.9


class Node(NamedTuple):
    """The confidence set, and the part of it that is being examined."""

    estimate: Array  # [S·A, S]
    radius: Array  # [S·A]
    low: Array  # [S·A, S]
    high: Array  # [S·A, S]
    allowed: Array  # [H, S·A]

    def copy(self) -> "Node":
        return self._replace(
            low=self.low.copy(), high=self.high.copy(), allowed=self.allowed.copy()
        )


class Bounds(NamedTuple):
    """What is known of a node."""

    values: Array  # [H+1, S]: V
    q: Array  # [H, S·A], where allowed
    orders: Array  # [H+1, S]: the states by rising V[h]
    reach: Array  # [2, H, S]: lower and upper bounds on d
    rows: Array  # [S·A, S]: a maximiser or a gradient for each row
    fresh: Array  # [S·A]: whether that maximiser is for the present order
    tops: Array  # [S·A]: the most that the row makes of its gradient
    columns: Array  # [2, S, S]: the least P[s, a, j] and −P[s, a, j] over allowed a, at [·, j, s]
    ranks: Array  # [2, S, S]: the order of each of those
    scratch: Array  # [6, S]


def new_bounds(states: int, actions: int, horizon: int) -> Bounds:
    rows = states * actions
    return Bounds(
        np.zeros((horizon + 1, states)),
        np.zeros((horizon, rows)),
        np.zeros((horizon + 1, states), np.uint32),
        np.zeros((2, horizon, states)),
        np.zeros((rows, states)),
        np.zeros(rows, np.bool_),
        np.zeros(rows),
        np.zeros((2, states, states)),
        np.zeros((2, states, states), np.uint32),
        np.zeros((6, states)),
    )


@subroutine
def row_of(node: Node, row: int) -> Row:
    return Row(node.estimate[row], node.radius[row], node.low[row], node.high[row])


@subroutine
def best_row(node: Node, bounds: Bounds, h: int, s: int) -> int:
    """The row of the first action that attains V[h, s]."""
    row = s * len(node.radius) // bounds.values.shape[1]
    while not node.allowed[h, row] or bounds.q[h, row] < bounds.values[h, s]:
        row += 1
    return row


@subroutine
def relax(node: Node, rewards: Array, bounds: Bounds) -> None:
    """Extended value iteration over the node."""
    allowed, values, orders, fresh = node.allowed, bounds.values, bounds.orders, bounds.fresh
    _, states, actions = rewards.shape
    horizon = len(allowed)
    for s in range(states):
        orders[horizon, s] = s
    changed = True
    for h in range(horizon - 1, -1, -1):
        for s in range(states):
            best = -np.inf
            for a in range(actions):
                row = s * actions + a
                # A maximiser depends on the order of the values alone, and that soon settles.
                fresh[row] &= not changed
                if allowed[h, row]:
                    if not fresh[row] and h < horizon - 1:
                        maximise(row_of(node, row), orders[h + 1], bounds.rows[row])
                        fresh[row] = True
                    q = rewards[h, s, a] + dot(bounds.rows[row], values[h + 1])
                    bounds.q[h, row] = q
                    best = max(best, q)
            values[h, s] = best
            orders[h, s] = orders[h + 1, s]
        changed = sort(values[h], orders[h])


@subroutine
def bound_reach(node: Node, start: int, bounds: Bounds) -> None:
    """Bound d[h+1, j] by the extremes of Σₛ d[s]·P[s, a, j] over the node and d[h]'s bounds."""
    allowed, reach, columns, ranks = node.allowed, bounds.reach, bounds.columns, bounds.ranks
    _, horizon, states = reach.shape
    actions = allowed.shape[1] // states
    for s in range(states):
        reach[0, 0, s] = reach[1, 0, s] = 1.0 if s == start else 0.0
    for h in range(horizon - 1):
        changed = False
        free = 1.0
        for s in range(states):
            free -= reach[0, h, s]
            differs = h == 0
            for row in range(s * actions, (s + 1) * actions):
                differs |= allowed[h, row] != allowed[h - 1, row]
            if differs:
                changed = True
                for j in range(states):
                    least, most = 1.0, 0.0
                    for row in range(s * actions, (s + 1) * actions):
                        if allowed[h, row]:
                            least, most = min(least, node.low[row, j]), max(most, node.high[row, j])
                    columns[0, j, s], columns[1, j, s] = least, -most
        for side in range(2):
            for j in range(states):
                column, rank = columns[side, j], ranks[side, j]
                if changed:
                    sort(column, rank)
                total, left = 0.0, free
                for s in rank:
                    extra = min(left, reach[1, h, s] - reach[0, h, s])
                    total += (reach[0, h, s] + extra) * column[s]
                    left -= extra
                reach[side, h + 1, j] = -total if side else total


@subroutine
def sure_loss(node: Node, rewards: Array, bounds: Bounds) -> float:
    """What every model loses against V by using each row at all the steps that force its action.

    Leaves in `bounds.rows` each row's g = Σₕ d⁻[h, s]·V[h+1] over those steps.
    """
    allowed, values = node.allowed, bounds.values
    _, states, actions = rewards.shape
    loss = 0.0
    for row in range(states * actions):
        bounds.fresh[row] = False
        for j in range(states):
            bounds.rows[row, j] = 0.0
    for h in range(len(allowed) - 1):
        for s in range(states):
            choices = only = 0
            for a in range(actions):
                if allowed[h, s * actions + a]:
                    choices, only = choices + 1, a
            weight, row = bounds.reach[0, h, s], s * actions + only
            if choices == 1 and weight > 0.0:
                bounds.fresh[row] = True
                loss += weight * (values[h, s] - rewards[h, s, only])
                for j in range(states):
                    bounds.rows[row, j] += weight * values[h + 1, j]
    order, p = bounds.orders[0], bounds.scratch[0]
    for row in range(states * actions):
        if bounds.fresh[row]:
            sort(bounds.rows[row], order)
            maximise(row_of(node, row), order, p)
            bounds.tops[row] = dot(p, bounds.rows[row])
            loss -= bounds.tops[row]
    return loss


@subroutine
def drop_actions(node: Node, bounds: Bounds, slack: float) -> bool:
    """Drop each action that alone would lose more than the slack. Say whether there was one."""
    horizon, states = bounds.reach.shape[1:]
    actions = node.allowed.shape[1] // states
    dropped = False
    for h in range(horizon):
        for s in range(states):
            for row in range(s * actions, (s + 1) * actions):
                loss = bounds.reach[0, h, s] * (bounds.values[h, s] - bounds.q[h, row])
                if node.allowed[h, row] and loss > slack:
                    node.allowed[h, row] = False
                    dropped = True
    return dropped


@subroutine
def _width(node: Node, row: int) -> float:
    total = 0.0
    for j in range(node.low.shape[1]):
        total += node.high[row, j] - node.low[row, j]
    return total


@subroutine
def begin(bounds: Bounds) -> None:
    """Forget the orders that an earlier node left, so that no result depends on it."""
    states = bounds.values.shape[1]
    for j in range(2 * states):
        for s in range(states):
            bounds.ranks[j // states, j % states, s] = s


@subroutine
def extended_bound(node: Node, rewards: Array, start: int, bounds: Bounds) -> float:
    """Tighten every box, and return V[0, start], or −inf if the node is empty."""
    for row in range(len(node.radius)):
        if not tighten(row_of(node, row), bounds.scratch[0]):
            return -np.inf
    relax(node, rewards, bounds)
    return bounds.values[0, start]


@subroutine
def value_margin(horizon: int) -> float:
    """What a cut leaves for the rounding of a value, for rewards in [0, 1]."""
    return MARGIN * horizon * (1 + horizon / 100)


@subroutine
def cut(
    node: Node,
    rewards: Array,
    start: int,
    cutoff: float,
    bounds: Bounds,
    rounds: int,
    history: list[Node] | None,
) -> float:
    """Shrink the node in up to `rounds` rounds, keeping every model and policy above the cutoff.

    Returns a bound on their values: at most the cutoff if there are none. Otherwise `bounds` holds
    the extended values of what is left. In plain Python, `history` can collect the node before and
    after each round.
    """
    begin(bounds)
    bound = np.inf
    gained = cutoff > -np.inf  # before a model is known there is nothing to cut by
    for done in range(rounds + 1):
        bound = min(bound, extended_bound(node, rewards, start, bounds))
        if bound <= cutoff or not gained or done == rounds:
            break
        bound_reach(node, start, bounds)
        limit = bounds.values[0, start] - sure_loss(node, rewards, bounds)
        bound = min(bound, limit)
        if bound <= cutoff:
            break
        if history is not None:
            history.append(node.copy())
        slack = limit - cutoff + value_margin(len(node.allowed))
        gained = drop_actions(node, bounds, slack)
        for row in range(len(node.radius)):
            before = _width(node, row) if bounds.fresh[row] else 0.0
            if before > 1e-9:
                floor = bounds.tops[row] - slack
                shrink(row_of(node, row), bounds.rows[row], floor, bounds.scratch)
                gained |= _width(node, row) < _WORTH_ANOTHER_ROUND * before
        if history is not None:
            history.append(node.copy())
    return bound
