"""Counting a log's samples by pair and outcome."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from exact_ucrl.compiled.arrays import FloatArray, IntArray
from exact_ucrl.core.log import Outcomes
from exact_ucrl.formats.logs.steps import Steps


def _sort(keys: IntArray) -> IntArray:
    """Sort the keys in place, and give the position that each had."""
    bits = len(keys).bit_length()
    if int(keys.max(initial=0)).bit_length() + bits > 63:
        rows = keys.argsort(kind="stable")
        keys.sort()
        return rows
    # Sorting numbers is several times as fast as argsort, so each key carries its position.
    keys <<= bits
    keys |= np.arange(len(keys), dtype=np.int32)
    keys.sort()
    rows = keys.astype(np.int32)
    rows &= (1 << bits) - 1
    keys >>= bits
    return rows


def _groups(steps: Steps, states: int) -> tuple[IntArray, IntArray, IntArray]:
    """The samples' rows in groups by pair and outcome, where each group begins, and its key."""
    keys = np.multiply(steps.pair, 2 * states + 1, dtype=np.int64)
    lost, terminated = steps.lost, steps.terminated
    np.add(keys, steps.target, keys, where=~(lost | terminated))
    keys[steps.ambiguous & ~lost] += states
    keys[lost] += 2 * states
    keys[terminated] += states - 1
    left_out = ~steps.kept if steps.weight is None else steps.weight == 0
    keys[left_out] = -1  # they come first
    skipped = np.count_nonzero(left_out)
    rows, keys = _sort(keys)[skipped:], keys[skipped:]
    begins = np.flatnonzero(np.r_[len(keys) > 0, keys[1:] != keys[:-1]])
    return rows, begins, keys[begins]


def tally(steps: Steps, states: int, pairs: int) -> Outcomes:
    """Group the samples by pair and outcome. If episodes can end, the last state is the end."""
    rows, begins, keys = _groups(steps, states)
    sizes = np.diff(begins, append=len(rows))
    weight = None if steps.weight is None else steps.weight[rows]
    counts = sizes if weight is None else np.add.reduceat(weight, begins)

    def mean(values: FloatArray) -> FloatArray:
        return np.add.reduceat(values if weight is None else values * weight, begins) / counts

    means, deviations = np.zeros((2, len(begins)))
    if steps.reward is not None and len(begins):
        # Around an outcome's first reward, and in a unit in which squares do not overflow.
        offsets = steps.reward[rows]
        first, unit = offsets[begins], np.ptp(offsets) or 1.0
        offsets -= np.repeat(first, sizes)
        offsets /= unit
        shift = mean(offsets)
        means = first + unit * shift
        deviations = unit * np.sqrt(np.maximum(mean(np.square(offsets, offsets)) - shift**2, 0))
    starts = np.searchsorted(keys, np.arange(pairs + 1) * (2 * states + 1))
    return Outcomes(starts, keys % (2 * states + 1), counts, means, deviations)


def pair_sums(outcomes: Outcomes, entries: NDArray[Any]) -> NDArray[Any]:
    """The sum over each pair's entries."""
    sums = np.zeros(len(outcomes.starts) - 1, entries.dtype)
    visited = np.flatnonzero(np.diff(outcomes.starts))
    sums[visited] = np.add.reduceat(entries, outcomes.starts[visited])
    return sums


def as_written(outcomes: Outcomes, states: int) -> sp.csr_array:
    """Sparse counts, with an ambiguous end as the move that it names, and without the lost rows."""
    counts = np.where(outcomes.targets >= 2 * states, 0, outcomes.counts)
    parts = counts, (outcomes.targets % states).astype(np.int32), outcomes.starts.astype(np.int32)
    rows = sp.csr_array(parts, shape=(len(outcomes.starts) - 1, states))
    rows.sum_duplicates()
    rows.eliminate_zeros()
    return rows
