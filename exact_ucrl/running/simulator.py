"""The simulator: draws from a true model, and the pace at which the loops are fed."""

import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from exact_ucrl.compiled.arrays import BoolArray, FloatArray, IntArray
from exact_ucrl.compiled.jit import inline, jit, needs_compiling
from exact_ucrl.compiled.simd import prefetch_close
from exact_ucrl.core.rows import as_given
from exact_ucrl.models.mdp import MDP

Progress = Callable[[int], object] | None

_SECONDS_A_CALL = 0.05  # compiled code cannot be interrupted, so it returns this often
_MOST_DRAWS = 2**16
_PARTS = 64  # of [0, 1), in a guide table
_GUIDED_UP_TO = 1024  # rows; a larger table would not stay in the processor's cache


class Simulator(NamedTuple):
    """A model's rows in compressed form, in which an *entry* is one possible transition.

    The row of a pair is h·stride + s·A + a. After the last row comes the start distribution.
    """

    starts: IntArray  # each row's first entry
    successors: IntArray
    probabilities: FloatArray
    cumulative: FloatArray  # within each row, but infinite at its end, and with two to spare
    guide: NDArray[np.uint16]  # [part, row]: the first entry that the part can select; or empty
    rewards: FloatArray  # the mean, by row
    noisy: BoolArray  # by row: whether the reward is drawn
    actions: int
    stride: int
    low: float
    high: float


@jit
def _accumulate(
    starts: IntArray, probabilities: FloatArray, cumulative: FloatArray, guide: NDArray[np.uint16]
) -> None:
    for row in range(len(starts) - 1):
        total = 0.0
        for entry in range(starts[row], starts[row + 1]):
            total += probabilities[entry]
            cumulative[entry] = total
        cumulative[starts[row + 1] - 1] = np.inf
    for row in range(guide.shape[1]):
        entry = starts[row]
        for part in range(_PARTS):
            while cumulative[entry] <= part / _PARTS:
                entry += 1
            guide[part, row] = entry


def is_first_use() -> bool:
    """Whether no run has been compiled yet, here or in an earlier process."""
    numbers = np.zeros(0)
    return needs_compiling(_accumulate, np.zeros(0, np.int64), numbers, numbers, _new_guide(0))


def _new_guide(rows: int) -> NDArray[np.uint16]:
    return np.zeros((_PARTS, rows), np.uint16)


def new_simulator(mdp: MDP, random_rewards: bool = False) -> Simulator:
    rows, first = mdp.rows.probabilities(), mdp.start.nonzero()[0]
    if mdp.rows.sparse:
        lengths, successors, probabilities = np.diff(rows.indptr), rows.indices, rows.data
    else:
        owners, successors = rows.nonzero()
        lengths, probabilities = np.bincount(owners), rows[owners, successors]
    starts = np.concatenate([[0], lengths, [len(first)]]).cumsum()
    probabilities = np.concatenate([probabilities, mdp.start[first]])
    cumulative = np.zeros(len(probabilities) + 2)
    rows = len(starts) - 1
    guided = rows <= _GUIDED_UP_TO and starts[-1] <= 16 * rows  # or many parts would be split
    guide = _new_guide(rows * guided)
    _accumulate(starts, probabilities, cumulative, guide)
    return Simulator(
        starts,
        np.concatenate([successors, first], dtype=np.int64),
        probabilities,
        cumulative,
        guide,
        mdp.rewards.flatten(),
        np.resize(~mdp.known.ravel() & random_rewards, mdp.rewards.size),
        mdp.actions,
        mdp.states * mdp.actions * mdp.staged,
        *mdp.reward_range,
    )


@inline
def _place_in_guide(simulator: Simulator, row: int, uniform: float) -> Any:
    return np.int64(uniform * _PARTS) * simulator.guide.shape[1] + row


@inline
def prepare_draw(simulator: Simulator, row: int, uniform: float) -> None:
    """Fetch what `draw` will read first, for this row or one soon after it."""
    prefetch_close(simulator.guide, _place_in_guide(simulator, row, uniform))


@inline
def draw(simulator: Simulator, row: int, uniform: float) -> Any:
    """The entry that a number in [0, 1) selects.

    The guide table is nearly always right, so the processor goes on while that is checked. In a
    search, the last four candidates take no branch.
    """
    if simulator.guide.shape[1]:
        first = simulator.guide.flat[_place_in_guide(simulator, row, uniform)]
        if uniform < simulator.cumulative[first]:
            return np.int64(first)
    entry = simulator.starts[np.uintp(row)]
    left = simulator.starts[np.uintp(row + 1)] - entry
    while left > 4:
        half = left >> 1
        entry += half * (simulator.cumulative[np.uintp(entry + half - 1)] <= uniform)
        left -= half
    one = simulator.cumulative[np.uintp(entry)] <= uniform
    two = one & (simulator.cumulative[np.uintp(entry + 1)] <= uniform)
    three = two & (simulator.cumulative[np.uintp(entry + 2)] <= uniform)
    return entry + one + two + three


@inline
def draw_start(simulator: Simulator, uniform: float) -> int:
    return simulator.successors[draw(simulator, len(simulator.rewards), uniform)]


@inline
def draw_reward(mean: float, low: float, high: float, uniform: float) -> float:
    """A random reward: one of the two ends of the range, so that its variance is the largest."""
    return high if uniform * (high - low) < mean - low else low


def terminal_states(rewards: FloatArray, available: BoolArray, known: BoolArray) -> BoolArray:
    """The end states that pay nothing, in which an episode is over."""
    pays = (rewards != 0).reshape(-1, *available.shape).any(axis=0)
    return ((known & ~pays) | ~available).all(axis=1)


def transition_counts(mdp: MDP, simulator: Simulator, taken: Any, staged: bool) -> Any:
    """N[s, a, s'] or N[h, s, a, s'] from counts by entry; CSR rows if the model is sparse.

    `taken` has the model's entries once, or once for each step. Known rows are not counted.
    """
    lengths, shape = np.diff(simulator.starts[:-1]), (mdp.states, mdp.actions)
    owners = np.repeat(np.arange(len(lengths)), lengths)
    seen = taken.nonzero()[0]
    steps, entries = np.divmod(seen, len(owners))
    rows = owners[entries] + len(lengths) * steps
    counted = ~mdp.known.ravel()[rows % mdp.known.size]
    places, counts = (rows[counted], simulator.successors[entries[counted]]), taken[seen[counted]]
    size = len(lengths) * len(taken) // len(owners), mdp.states
    if mdp.rows.sparse:
        from scipy import sparse

        table = sparse.csr_array((counts, places), shape=size)
    else:
        table = np.zeros(size, np.int64)
        table[places] = counts
    return as_given(table, (mdp.horizon, *shape) if staged else shape)


def largest_batch(length: int, width: int) -> int:
    """Small for a short run, which would otherwise spend its time on fresh memory."""
    return max(1, min(_MOST_DRAWS // width, length, 256 + length // 8))


def uniforms(
    seed: int, stops: IntArray, width: int, most: int, progress: Progress
) -> Iterator[FloatArray]:
    """Rows of `width` uniform numbers up to the last stop, in batches that each take a moment.

    A batch ends at every stop. The numbers do not depend on how they are batched.
    `progress` hears of each batch that is done.
    """
    generator, room, size = np.random.default_rng(seed), np.empty((most, width)), 1
    done = 0
    while done < stops[-1]:
        due = stops[stops.searchsorted(done, "right")] - done
        batch = generator.random(out=room[: min(size, due)])
        began = time.perf_counter()
        yield batch
        pace = _SECONDS_A_CALL / (time.perf_counter() - began + 1e-6)
        size = max(1, int(len(batch) * min(pace, 16)))
        done += len(batch)
        if progress is not None:
            progress(len(batch))
