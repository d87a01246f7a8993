"""Counting a log's samples by pair and outcome."""

import numpy as np
import pandas as pd
import scipy.sparse as sp
from numpy.typing import NDArray

from exact_ucrl.core.log import Outcomes
from exact_ucrl.formats.logs.steps import Steps


def tally(steps: Steps, states: int, pairs: int) -> Outcomes:
    """The outcomes of the samples. If episodes can end, the last state is the end."""
    target = steps.target + states * steps.ambiguous
    target[steps.lost], target[steps.terminated] = 2 * states, states - 1
    kept = steps.kept if steps.weight is None else steps.weight > 0
    weight = None if steps.weight is None else steps.weight[kept]
    keys = (steps.pair * (2 * states + 1) + target)[kept]
    group, outcomes = pd.factorize(keys, sort=True)
    counts = np.bincount(group, weight)

    def mean(values: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.bincount(group, values if weight is None else values * weight) / counts

    means, deviations = np.zeros((2, len(outcomes)))
    if steps.reward is not None and len(group):
        # Around one of an outcome's own rewards, and in a unit in which squares do not overflow.
        reward = steps.reward[kept]
        means[group], unit = reward, np.ptp(reward) or 1.0
        offsets = (reward - means[group]) / unit
        shift = mean(offsets)
        means += unit * shift
        deviations = unit * np.sqrt(np.maximum(mean(offsets**2) - shift**2, 0))
    pair, targets = np.divmod(outcomes, 2 * states + 1)
    starts = np.r_[0, np.bincount(pair, minlength=pairs).cumsum()]
    return Outcomes(starts, targets, counts.astype(np.int64), means, deviations)


def pair_sums(outcomes: Outcomes, entries: NDArray) -> NDArray:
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
