"""Draws from a true model. The same functions serve compiled loops and plain Python."""

from typing import Any, NamedTuple

import numpy as np

from exact_ucrl.compiled.arrays import BoolArray, FloatArray, Indices, IntArray
from exact_ucrl.compiled.jit import inline
from exact_ucrl.core.rows import as_given
from exact_ucrl.models.mdp import MDP

_SHORT = 8  # entries, among which scanning is faster than bisecting


class Simulator(NamedTuple):
    """A model's rows in compressed form, in which an *entry* is one possible transition.

    The row of a pair is h·stride + s·A + a. After the last row comes the start distribution.
    """

    starts: IntArray  # each row's first entry
    successors: Indices
    probabilities: FloatArray
    cumulative: FloatArray  # within each row
    rewards: FloatArray  # the mean, by row
    noisy: BoolArray  # by row: whether the reward is drawn
    actions: int
    stride: int
    low: float
    high: float

    @property
    def entries(self) -> int:
        """The number of possible transitions."""
        return int(self.starts[-2])


def new_simulator(mdp: MDP, random_rewards: bool = False) -> Simulator:
    rows, first = mdp.rows.probabilities(), mdp.start.nonzero()[0]
    if mdp.rows.sparse:
        lengths, successors, probabilities = np.diff(rows.indptr), rows.indices, rows.data
    else:
        owners, successors = rows.nonzero()
        lengths, probabilities = np.bincount(owners), rows[owners, successors]
    starts = np.concatenate([[0], lengths, [len(first)]]).cumsum()
    probabilities = np.concatenate([probabilities, mdp.start[first]])
    cumulative = _sums_within_rows(starts, probabilities)
    return Simulator(
        starts,
        np.concatenate([successors, first]).astype(np.uint32),
        probabilities,
        cumulative,
        mdp.rewards.flatten(),
        np.resize(~mdp.known.ravel() & random_rewards, mdp.rewards.size),
        mdp.actions,
        mdp.states * mdp.actions if mdp.staged else 0,
        *mdp.reward_range,
    )


def _sums_within_rows(starts: IntArray, probabilities: FloatArray) -> FloatArray:
    lengths, sums = np.diff(starts), np.empty_like(probabilities)
    for length in np.flatnonzero(np.bincount(lengths)):
        entries = starts[:-1][lengths == length, None] + np.arange(length)
        sums[entries] = probabilities[entries].cumsum(axis=1)
    return sums


def for_python(simulator: Simulator) -> Simulator:
    """The same, with tables whose items are Python's own numbers, which are much faster there."""
    return Simulator._make(
        part.data if isinstance(part, np.ndarray) else part for part in simulator
    )


@inline
def draw(simulator: Simulator, row: int, uniform: float) -> int:
    """The first entry of a row whose cumulative probability is above a number in [0, 1)."""
    first, last = max(simulator.starts[row], 0), simulator.starts[row + 1] - 1
    while last - first > _SHORT:
        middle = (first + last) // 2
        passed = simulator.cumulative[middle] <= uniform
        first, last = (middle + 1, last) if passed else (first, middle)
    while first < last and simulator.cumulative[first] <= uniform:
        first += 1
    return first  # the last entry takes whatever rounding leaves


@inline
def draw_start(simulator: Simulator, uniform: float) -> int:
    return int(simulator.successors[draw(simulator, len(simulator.rewards), uniform)])


@inline
def row_of(simulator: Simulator, step: int, state: int, action: int) -> int:
    return max(step * simulator.stride + state * simulator.actions + action, 0)


@inline
def draw_step(
    simulator: Simulator, row: int, for_state: float, for_reward: float
) -> tuple[int, float, int]:
    """The entry, the reward and the next state that two uniform numbers select.

    A random reward is one of the two ends of the range, so that its variance is the largest.
    """
    entry, reward = draw(simulator, row, for_state), simulator.rewards[row]
    if simulator.noisy[row]:
        low, high = simulator.low, simulator.high
        reward = high if for_reward * (high - low) < reward - low else low
    return entry, reward, int(simulator.successors[entry])


def terminal_states(rewards: FloatArray, available: BoolArray, known: BoolArray) -> BoolArray:
    """The end states that pay nothing, in which an episode is over."""
    pays = (rewards != 0).reshape(-1, *available.shape).any(axis=0)
    return ((known & ~pays) | ~available).all(axis=1)


def rows_of_entries(simulator: Simulator) -> IntArray:
    lengths = np.diff(simulator.starts[:-1])
    return np.repeat(np.arange(len(lengths)), lengths)


def transition_counts(mdp: MDP, simulator: Simulator, taken: IntArray, staged: bool) -> Any:
    """N[s, a, s'] or N[h, s, a, s'] from counts by entry; CSR rows if the model is sparse.

    `taken` has the model's entries once, or once for each step. Known rows are not counted.
    """
    seen, model_rows = taken.nonzero()[0], len(simulator.rewards)
    steps, entries = np.divmod(seen, simulator.entries)
    rows = rows_of_entries(simulator)[entries] + model_rows * steps
    counted = ~mdp.known.ravel()[rows % mdp.known.size]
    places, counts = (rows[counted], simulator.successors[entries[counted]]), taken[seen[counted]]
    size = model_rows * len(taken) // simulator.entries, mdp.states
    if mdp.rows.sparse:
        from scipy import sparse

        table = sparse.csr_array((counts, places), shape=size)
    else:
        table = np.zeros(size, np.int64)
        table[places] = counts
    pairs = mdp.states, mdp.actions
    return as_given(table, (mdp.horizon, *pairs) if staged else pairs)
