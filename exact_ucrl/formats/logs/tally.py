"""Counting a log's rows by pair and outcome."""

import itertools
from typing import Any

import numpy as np
import scipy.sparse as sp

from exact_ucrl.compiled.arrays import FloatArray, IntArray
from exact_ucrl.compiled.jit import jit
from exact_ucrl.core.log import Outcomes
from exact_ucrl.formats.logs.episodes import Steps
from exact_ucrl.formats.tables.blocks import blocks, on_threads

_BLOCK = 2048
_MERGED_ROWS = 1 << 18


@jit
def _merge(
    keys: IntArray,
    shift: int,
    order: IntArray,
    rows: tuple[FloatArray, IntArray, float, int],
    block: FloatArray,
    out: Outcomes,
) -> None:
    """Merge the rows of each outcome, from sorted keys (pair·2^width + target)·2^shift + row.

    If `order` is not empty it has the rows, and the shift is 0. Sums are taken around an outcome's
    first reward, and in a `unit` in which squares do not overflow.
    """
    reward, weight, unit, width = rows
    filled, mask, per_unit = 0, (1 << shift) - 1, 1 / unit
    count, first, gaps, squares = 0, 0.0, 0.0, 0.0
    for begin in range(0, len(keys), len(block)):
        size = min(len(block), len(keys) - begin)
        for i in range(size):  # in a loop of their own, these scattered reads overlap
            block[i] = reward[order[begin + i] if len(order) else keys[begin + i] & mask]
        for i in range(size):
            at, times = np.uintp(begin + i), 1
            if len(weight):
                times = weight[order[at] if len(order) else keys[at] & mask]
            first = first if count else block[i]
            gap = (block[i] - first) * per_unit
            count, gaps, squares = count + times, gaps + times * gap, squares + times * gap * gap
            outcome = keys[at] >> shift
            if begin + i + 1 == len(keys) or keys[begin + i + 1] >> shift != outcome:
                mean = gaps / count
                out.starts[(outcome >> width) + 1] += 1
                out.targets[filled], out.counts[filled] = outcome & ((1 << width) - 1), count
                out.means[filled] = first + unit * mean
                out.deviations[filled] = unit * np.sqrt(max(squares / count - mean * mean, 0.0))
                filled, count, gaps, squares = filled + 1, 0, 0.0, 0.0


def _read_only(array: Any) -> Any:
    """numba would compile once for arrays that can be written, and again for those that cannot."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def _keys(steps: Steps, states: int, width: int, shift: int) -> IntArray:
    """The keys of `_merge`, which are negative for the rows that are left out."""
    rows, keys = steps.rows, np.empty(len(steps.rows), np.int64)
    kept = steps.kept if rows.weight is None else rows.weight > 0

    def fill(part: slice) -> None:
        target, key = rows.target[part].copy(), keys[part]
        np.add(target, states, out=target, where=rows.ambiguous[part])
        np.subtract(2 * states - 1, rows.target[part], out=target, where=rows.target[part] < 0)
        target[rows.terminated[part]] = states - 1
        np.left_shift(rows.pair[part], width, out=key, dtype=np.int64)
        key += target
        key[~kept[part]] = -1
        if shift:
            key <<= shift
            key |= np.arange(part.start, part.stop)

    list(on_threads(fill, blocks(len(rows))))
    return keys


def tally(steps: Steps, states: int, pairs: int) -> Outcomes:
    """The outcomes of the rows that are kept. If episodes can end, the last state is the end."""
    rows, width = steps.rows, (2 * states).bit_length()
    shift, order = len(rows).bit_length(), np.zeros(0, np.int64)
    if pairs.bit_length() + width + shift <= 63:  # sorting numbers is ten times as fast as argsort
        keys = _keys(steps, states, width, shift)
        keys.sort()
    else:
        keys, shift = _keys(steps, states, width, 0), 0
        order = keys.argsort()
        keys = keys[order]

    reward = np.zeros(len(rows)) if rows.reward is None else rows.reward
    weight = np.zeros(0, np.int64) if rows.weight is None else rows.weight
    unit = max(float(np.ptp(reward)), 1e-300)
    columns = _read_only(reward), _read_only(weight), unit, width
    # The keys are cut between pairs, so each run of them fills its own part of every array.
    firsts = np.maximum(keys[::_MERGED_ROWS], 0) >> (shift + width) << (shift + width)
    cuts = np.unique(np.r_[np.searchsorted(keys, firsts), len(keys)])
    runs = [slice(begin, end) for begin, end in itertools.pairwise(cuts)]
    sizes = on_threads(lambda run: 1 + np.count_nonzero(np.diff(keys[run] >> shift)), runs)
    places = np.cumsum([0, *sizes])
    starts = np.zeros(pairs + 1, np.int64)
    entries = [np.empty(places[-1], kind) for kind in (np.int32, np.int64, float, float)]

    def merge(i: int) -> None:
        out = Outcomes._make([starts, *(part[places[i] :] for part in entries)])
        _merge(keys[runs[i]], shift, order[runs[i]], columns, np.empty(_BLOCK), out)

    list(on_threads(merge, range(len(runs))))
    return Outcomes._make([starts.cumsum(), *entries])


def pair_sums(outcomes: Outcomes, entries: Any) -> Any:
    """The sum over each pair's entries."""
    sums = np.zeros(len(outcomes.starts) - 1, entries.dtype)
    visited = np.flatnonzero(np.diff(outcomes.starts))
    sums[visited] = np.add.reduceat(entries, outcomes.starts[visited])
    return sums


def as_written(outcomes: Outcomes, states: int) -> sp.csr_array:
    """Sparse counts, with an ambiguous end as the move that it names, and without the lost rows."""
    shape, starts = (len(outcomes.starts) - 1, states), outcomes.starts.astype(np.int32)
    if outcomes.targets.max() < states:
        return sp.csr_array((outcomes.counts, outcomes.targets, starts), shape=shape)
    counts = np.where(outcomes.targets >= 2 * states, 0, outcomes.counts)
    rows = sp.csr_array((counts, outcomes.targets % np.int32(states), starts), shape=shape)
    rows.sum_duplicates()
    rows.eliminate_zeros()
    return rows
