"""Small models that punish an agent that does not explore."""

import numpy as np

from exact_ucrl.core import validation
from exact_ucrl.models.environments.tables import DEFAULT_HORIZON, seeded, transition_table
from exact_ucrl.models.mdp import MDP


def riverswim(states: int = 6, horizon: int | None = None) -> MDP:
    """Action 0 drifts left, to a small reward. Action 1 swims right, to a large one.

    Parameters
    ----------
    states : int
        The length of the river.
    horizon : int, optional
        By default 4·(states − 1), and at least 20. A swimmer gains 0.3 states a step, so under a
        much shorter horizon it is best to stay on the left, and there is nothing to explore.

    Examples
    --------
    >>> riverswim().horizon, riverswim(20).horizon
    (20, 76)
    """
    states = validation.whole(states, "states", 2)
    validation.require_memory(512 * states, f"a river of {states:,} states")
    successors = np.clip(np.arange(states)[:, None, None] + [-1, 0, 1], 0, states - 1)
    probabilities = np.tile([[1, 0, 0], [0.05, 0.6, 0.35]], (states, 1, 1))
    probabilities[0, 1], probabilities[-1, 1] = (0, 0.4, 0.6), (0.4, 0.6, 0)
    rewards = np.zeros((states, 2))
    rewards[0, 0], rewards[-1, 1] = 0.005, 1
    horizon = max(DEFAULT_HORIZON, 4 * (states - 1)) if horizon is None else horizon
    return MDP(transition_table(successors, probabilities), rewards, horizon)


def fork(horizon: int = 5) -> MDP:
    """A model on which v* < UCRL < extended < UCBVI. Show it at horizon 5 with 300 samples a pair.

    In state 0, action 0 pays 0.4 and stays with probability 0.8; otherwise it leads to a prize of 1
    (state 1) or to the end (state 2). Action 1 pays 0.3 and stays. An optimist wants action 0 to
    stay early and to find the prize late, and one model cannot do both.

    Parameters
    ----------
    horizon : int
        The number of steps in an episode.
    """
    transitions = np.zeros((3, 2, 3))
    transitions[0] = (0.8, 0.1, 0.1), (1, 0, 0)
    transitions[1:, :, 2] = 1
    rewards = np.array([[0.4, 0.3], [1, 0], [0, 0]])
    available, known = [[1, 1], [1, 0], [1, 0]], [[0, 0], [0, 0], [1, 0]]
    return MDP(transitions, rewards, horizon, available=available, known=known)


def trap(horizon: int = DEFAULT_HORIZON) -> MDP:
    """Action 0 stays in state 0 for 0.1. Action 1 pays nothing, but leads to 1 at every later step.

    An agent without optimism has no reason to try action 1.
    """
    return MDP([[[1, 0], [0, 1]], [[0, 1], [0, 1]]], [[0.1, 0.0], [1.0, 1.0]], horizon)


def deep_sea(size: int = 10, windy: int = 0, seed: int = 0, horizon: int | None = None) -> MDP:
    """A dive of `size` steps that pays 1 only if every one goes right, at 0.01/size a move right.

    State r(r+1)/2 + c is column c of row r, and the last is the end. `seed` decides which action
    goes right in each state. If `windy`, a move right keeps its column with probability 1/size.
    """
    size = validation.whole(size, "size")
    validation.require_memory(256 * size**2, f"a sea of size {size:,}")
    slip = validation.whole(windy, "windy", 0, 1) / size
    row, column = np.tril_indices(size)
    end = len(row)
    cell = np.arange(end)
    right = seeded(seed).integers(2, size=end)
    moves = np.stack([-np.minimum(column, 1), np.zeros_like(column), np.ones_like(column)])
    successors = np.full((end + 1, 1, 3), end)
    successors[:end, 0] = np.where(row < size - 1, cell + row + 1 + moves, end).T
    probabilities = np.tile([1.0, 0, 0], (end + 1, 2, 1))
    probabilities[cell, right] = 0, slip, 1 - slip
    rewards, known = np.zeros((2, end + 1, 2))
    rewards[cell, right] = (column == size - 1) - 0.01 / size
    known[end] = 1
    horizon = size if horizon is None else horizon
    return MDP(transition_table(successors, probabilities), rewards, horizon, known=known)


def chain(states: int = 10, horizon: int | None = None) -> MDP:
    """The chain of Osband and Van Roy (2017), whose horizon is its length N.

    Action 0 goes left. Action 1 goes right, but left with probability 1/N, and pays 1 in the last
    state. One slip loses the reward, so v* = (1 − 1/N)^(N−1). The rewards here are the means of
    the original's normal draws.
    """
    states = validation.whole(states, "states", 2)
    validation.require_memory(512 * states, f"a chain of {states:,} states")
    successors = np.clip(np.arange(states)[:, None, None] + [-1, 1], 0, states - 1)
    table = transition_table(successors, [[1.0, 0.0], [1 / states, 1 - 1 / states]])
    rewards = np.zeros((states, 2))
    rewards[-1, 1] = 1
    return MDP(table, rewards, states if horizon is None else horizon)


def combination_lock(
    levels: int = 10, actions: int = 10, seed: int = 0, horizon: int | None = None
) -> MDP:
    """A lock after Misra et al. (2020): it pays 1 only if every one of `levels` actions is right.

    Level l has the good states 3l and 3l + 1 and the dead state 3l + 2; the last state is the end.
    A good state's secret action, which `seed` picks, leads to either good state of the next level.
    Any other pays 0.05 and leads to the dead states, which pay nothing.
    """
    levels, actions = validation.whole(levels, "levels"), validation.whole(actions, "actions", 2)
    validation.require_memory(768 * levels * actions, f"a lock with {levels * actions:,} choices")
    end = 3 * levels
    level, place = np.divmod(np.arange(end + 1), 3)
    good = np.flatnonzero(place[:end] < 2)
    secret = seeded(seed).integers(actions, size=len(good))
    offsets = np.full((end + 1, actions, 2), 2)
    offsets[good, secret] = 0, 1
    successors = np.minimum(3 * (level[:, None, None] + 1) + offsets, end)
    rewards, known = np.zeros((2, end + 1, actions))
    rewards[good] = 0.05
    rewards[good, secret] = level[good] == levels - 1
    known[end] = 1
    initial = (np.arange(end + 1) < 2) / 2
    horizon = levels if horizon is None else horizon
    return MDP(transition_table(successors, 0.5), rewards, horizon, initial, known=known)


def six_arms(horizon: int = DEFAULT_HORIZON) -> MDP:
    """SixArms (Strehl and Littman, 2008): the harder a room is to enter, the more it pays.

    In the hub, state 0, action i tries the door of room i + 1. There it stays and is paid, and the
    other actions return to the hub. Room 1 is the exception: every action but 4 stays and is paid.
    """
    arm = np.arange(6)
    enters = np.array([1, 0.15, 0.1, 0.05, 0.03, 0.01])
    stays = np.eye(6)
    stays[0] = arm != 4
    transitions = np.zeros((7, 6, 7))
    transitions[0, arm, 0], transitions[0, arm, arm + 1] = 1 - enters, enters
    transitions[arm + 1, :, 0], transitions[arm + 1, :, arm + 1] = 1 - stays, stays
    rewards = np.zeros((7, 6))
    rewards[1:] = stays * np.array([50, 133, 300, 800, 1660, 6000])[:, None]
    return MDP(transitions, rewards, horizon)
