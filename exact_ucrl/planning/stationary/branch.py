"""Where to split a node: on the row whose maximisers disagree most between the steps."""

from typing import NamedTuple

import numpy as np

from exact_ucrl.compiled.jit import subroutine
from exact_ucrl.planning.stationary.cuts import Bounds, Node, best_row, row_of
from exact_ucrl.planning.stationary.row import Array, dot, maximise, sort

# Maximisers can disagree at no loss, under exact ties. Such a row is still worth a split.
_LEAST_LOSS = 1e-14
_LEAST_RANGE = 1e-12


class Path(NamedTuple):
    """The extended solution of a node, followed from the start, and two single models near it."""

    used: Array  # [H, S]: the row of the best action
    occupancy: Array  # [H, S]: x
    moves: Array  # [H, S, S]: that row's maximiser Pₕ, where x > 0
    models: Array  # [2, S·A, S]: the best reply p* to Σₕ x·V[h+1], and the x-weighted mean of Pₕ


def new_path(states: int, actions: int, horizon: int) -> Path:
    return Path(
        np.zeros((horizon, states), np.int64),
        np.zeros((horizon, states)),
        np.zeros((horizon, states, states)),
        np.zeros((2, states * actions, states)),
    )


@subroutine
def follow(node: Node, start: int, bounds: Bounds, path: Path) -> None:
    """Fill the path's rows, occupancy and moves. The last step's move is worth nothing."""
    used, occupancy, moves, _ = path
    horizon, states = used.shape
    for s in range(states):
        occupancy[0, s] = 1.0 if s == start else 0.0
    for h in range(horizon - 1):
        for s in range(states):
            occupancy[h + 1, s] = 0.0
        for s in range(states):
            row = best_row(node, bounds, h, s)
            used[h, s] = row if occupancy[h, s] > 0.0 else -1
            if occupancy[h, s] > 0.0:
                maximise(row_of(node, row), bounds.orders[h + 1], moves[h, s])
                for j in range(states):
                    occupancy[h + 1, j] += occupancy[h, s] * moves[h, s, j]


@subroutine
def choose_split(node: Node, bounds: Bounds, path: Path) -> tuple[int, int, float]:
    """Fill the path's models, and return the row, the next state and the point to split at.

    The row is −1 if none disagrees: then p* attains the node's extended value.
    """
    used, occupancy, moves, models = path
    horizon, states = used.shape
    values, order = bounds.values, bounds.orders[0]
    g, weights, least, most = (
        bounds.scratch[0],
        bounds.scratch[1],
        bounds.scratch[2],
        bounds.scratch[3],
    )
    best, split = 0.0, (-1, 0, 0.0)
    for row in range(len(node.radius)):
        s = row * states // len(node.radius)
        reply, mean = models[0, row], models[1, row]
        visits = 0.0
        for j in range(states):
            g[j] = mean[j] = 0.0
        for h in range(horizon - 1):
            if used[h, s] == row:
                visits += occupancy[h, s]
                for j in range(states):
                    g[j] += occupancy[h, s] * values[h + 1, j]
                    mean[j] += occupancy[h, s] * moves[h, s, j]
        visited = visits > 1e-100
        sort(g if visited else values[1], order)
        maximise(row_of(node, row), order, reply)
        for j in range(states):
            mean[j] = mean[j] / visits if visited else reply[j]
            weights[j], least[j], most[j] = 0.0, reply[j], reply[j]
        score = 0.0
        for h in range(horizon - 1):
            if used[h, s] == row:
                move = moves[h, s]
                loss = dot(move, values[h + 1]) - dot(reply, values[h + 1])
                loss = occupancy[h, s] * max(loss, _LEAST_LOSS)
                score += loss
                for j in range(states):
                    weights[j] += loss * abs(move[j] - reply[j])
                    least[j], most[j] = min(least[j], move[j]), max(most[j], move[j])
        if score > best:
            heaviest = 0.0
            for j in range(states):
                if weights[j] > heaviest and most[j] - least[j] > _LEAST_RANGE:
                    heaviest, best, split = weights[j], score, (row, j, (least[j] + most[j]) / 2)
    return split
