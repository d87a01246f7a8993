"""Grid worlds. The free cells are numbered row by row; actions go left, right, down and up."""

import numpy as np

from exact_ucrl.compiled.arrays import BoolArray, IntArray
from exact_ucrl.core import validation
from exact_ucrl.models.environments.tables import number_within, transition_table
from exact_ucrl.models.mdp import MDP

_MOVES = {"left": (0, -1), "right": (0, 1), "down": (1, 0), "up": (-1, 0)}
_GRID_HORIZON = 100


def _neighbours(free: BoolArray) -> IntArray:
    """The state [s, a] that each move reaches from each free cell. A blocked move stays put."""
    here = np.arange(np.count_nonzero(free))
    states = np.full(free.shape, -1)
    states[free] = here
    walled = np.pad(states, 1, constant_values=-1)
    row, column = np.nonzero(free)
    reached = [walled[row + 1 + down, column + 1 + right] for down, right in _MOVES.values()]
    return np.column_stack([np.where(cell < 0, here, cell) for cell in reached])


def noisy_grid(
    rows: int = 10, columns: int = 5, success: float = 0.85, horizon: int | None = None
) -> MDP:
    """The grid of the UCBMQ experiment: from one corner to the opposite one, which pays 1 a step.

    A move off the grid stays put. Any other succeeds with probability `success`, and else goes to
    one of the other neighbours, evenly. State r·columns + c is column c of row r.
    """
    rows, columns = validation.whole(rows, "rows", 2), validation.whole(columns, "columns", 2)
    success = number_within(success, "success", 0, 1)
    validation.require_memory(2048 * rows * columns, f"a grid of {rows * columns:,} cells")
    neighbours = _neighbours(np.ones((rows, columns), bool))
    inside = neighbours != np.arange(rows * columns)[:, None]
    slips = inside * (1 - success) / (inside.sum(axis=1, keepdims=True) - 1)
    intended = np.eye(len(_MOVES), dtype=bool)
    probabilities = np.where(intended, success, slips[:, None, :])
    probabilities = np.where(inside[:, :, None], probabilities, intended)
    rewards = np.zeros(neighbours.shape)
    rewards[-1] = 1
    horizon = max(_GRID_HORIZON, 4 * (rows + columns)) if horizon is None else horizon
    table = transition_table(neighbours[:, None, :], probabilities)
    return MDP(table, rewards, horizon)


def _rooms(plan: str, horizon: int) -> MDP:
    """The world whose free cells are the dots of `plan`, from the first of them to the last.

    A move goes ahead with probability 0.7, and with 0.1 each to either side or nowhere. In the last
    cell every action pays 0.99 and returns to the first.
    """
    neighbours = _neighbours(np.array([list(row) for row in plan.split()]) == ".")
    successors = np.column_stack([neighbours, np.arange(len(neighbours))])
    successors[-1] = 0
    steps = np.array(list(_MOVES.values()))
    alignment = steps @ steps.T
    moves = np.select([alignment == 1, alignment == 0], [0.7, 0.1])
    probabilities = np.column_stack([moves, np.full(len(_MOVES), 0.1)])
    rewards = np.zeros(neighbours.shape)
    rewards[-1] = 0.99
    table = transition_table(successors[:, None, :], probabilities)
    return MDP(table, rewards, horizon)


def two_rooms(horizon: int = _GRID_HORIZON) -> MDP:
    """The 2-room world of the UCRL3 experiments, with 55 states."""
    plan = """
        .........
        .........
        .........
        ####.####
        .........
        .........
        .........
    """
    return _rooms(plan, horizon)


def four_rooms(horizon: int = _GRID_HORIZON) -> MDP:
    """The 4-room world of the UCRL3 experiments, with 20 states."""
    plan = """
        .....
        ..#..
        .##.#
        .....
        ..#..
    """
    return _rooms(plan, horizon)
