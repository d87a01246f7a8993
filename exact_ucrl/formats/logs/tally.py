"""Counting a log's samples by pair and outcome."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from exact_ucrl.compiled.arrays import FloatArray, IntArray
from exact_ucrl.core.log import Outcomes
from exact_ucrl.formats.logs.steps import Steps


def _sorted(keys: IntArray, rows: IntArray) -> tuple[IntArray, IntArray]:
    """The keys in increasing order, and their rows."""
    bits = int(rows.max(initial=0)).bit_length()
    if int(keys.max(initial=0)).bit_length() + bits > 63:
        order = keys.argsort()
        return keys[order], rows[order]
    both = keys << bits | rows  # sorting numbers is several times as fast as argsort
    both.sort()
    return both >> bits, both & (1 << bits) - 1


def tally(steps: Steps, states: int, pairs: int) -> Outcomes:
    """Group the samples by pair and outcome. If episodes can end, the last state is the end."""
    target, targets = steps.target.copy(), 2 * states + 1
    target[steps.ambiguous] += states
    target[steps.lost], target[steps.terminated] = 2 * states, states - 1
    kept = steps.kept if steps.weight is None else steps.weight > 0
    keys, rows = _sorted((steps.pair * np.int64(targets) + target)[kept], np.flatnonzero(kept))
    groups = np.flatnonzero(np.r_[len(keys) > 0, keys[1:] != keys[:-1]])
    sizes = np.diff(groups, append=len(keys))
    weight = None if steps.weight is None else steps.weight[rows]
    counts = sizes if weight is None else np.add.reduceat(weight, groups)

    def mean(values: FloatArray) -> FloatArray:
        return np.add.reduceat(values if weight is None else values * weight, groups) / counts

    means, deviations = np.zeros((2, len(groups)))
    if steps.reward is not None and len(groups):
        # Around an outcome's first reward, and in a unit in which squares do not overflow.
        offsets = steps.reward[rows]
        first, unit = offsets[groups], np.ptp(offsets) or 1.0
        offsets -= np.repeat(first, sizes)
        offsets /= unit
        shift = mean(offsets)
        means = first + unit * shift
        deviations = unit * np.sqrt(np.maximum(mean(offsets**2) - shift**2, 0))
    pair, target = np.divmod(keys[groups], targets)
    return Outcomes(np.searchsorted(pair, np.arange(pairs + 1)), target, counts, means, deviations)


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
