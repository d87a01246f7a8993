"""The exact step for many rows at once, in whole numbers.

A box is its lower bounds and a slack to share out within its widths. An L1 ball is a box too, once
its best state has the mass min(β/2, 1): the rest is shared out within the estimate. A sharing is
optimal if there is a threshold with every better state full and every worse one empty, since it
then meets that threshold's dual bound (see `exact`). Both facts depend on the order of the values
alone, so each answer is proved on small numbers, and the long ones enter only the last product.
"""

from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from exact_ucrl.compiled.arrays import CSR, IntArray
from exact_ucrl.core.errors import SolverError
from exact_ucrl.core.rows import Rows
from exact_ucrl.core.validation import rational, require_memory

Integers = NDArray[Any]  # of Python's own integers, or of int64 where that cannot overflow


def _over_units(numbers: NDArray[Any], rows: IntArray, count: int) -> tuple[Integers, Integers]:
    """Floats or rationals, none negative, as whole multiples of 1/units[row]: (wholes, units)."""
    require_memory(400 * len(numbers), f"{len(numbers):,} probabilities as whole numbers")
    if numbers.dtype.kind == "O":
        ratios = [rational(number).as_integer_ratio() for number in numbers.tolist()]
        above, below = np.array(ratios, dtype=object).reshape(-1, 2).T
        units = np.ones(count, dtype=object)
        np.lcm.at(units, rows, below)
        return above * (units[rows] // below), units
    fraction, exponent = np.frexp(numbers)
    digits = np.ldexp(fraction, 53).astype(np.int64)
    zeros = np.maximum(np.frexp(digits & -digits)[1] - 1, 0)
    exponent = np.where(digits > 0, exponent - 53 + zeros, 0).astype(np.int64)
    least = np.zeros(count, np.int64)
    np.minimum.at(least, rows, exponent)
    wholes = (digits >> zeros).astype(object) << (exponent - least[rows]).astype(object)
    return wholes, 1 << (-least).astype(object)


class ExactRows:
    """Rows in units of 1/totals[row]. Each lists one or more successors, from starts[row] on.

    A row has `base` at its successors, `to_best` at the best state, and shares out what is left
    within `widths`. The best state is that of all states, or of the row's `support`.
    """

    def __init__(
        self,
        starts: IntArray,
        successors: IntArray,
        totals: Integers,
        base: Integers | None = None,
        widths: Integers | None = None,
        to_best: Integers | None = None,
        support: CSR = None,
    ) -> None:
        self.starts, self.successors, self.totals = starts, successors, totals
        self._rows = np.repeat(np.arange(len(totals)), np.diff(starts))
        self._base, self._to_best, self._support = base, to_best, support
        self._widths = widths
        if widths is not None:
            slack = totals - (0 if to_best is None else to_best)
            slack = slack - (0 if base is None else np.add.reduceat(base, starts[:-1]))
            self._slack = slack
            if max(totals.max(), np.add.reduceat(widths, starts[:-1]).max()) < 2**62:
                self._widths, self._slack = widths.astype(np.int64), slack.astype(np.int64)
                self._base = None if base is None else base.astype(np.int64)

    def worths(self, values: Integers, first: int, last: int) -> Integers:
        """totals[row] times the maximum of p·values, for the rows from `first` to `last`."""
        entries = slice(self.starts[first], self.starts[last])
        starts, successors = self.starts[first:last] - entries.start, self.successors[entries]
        mass: Any = 0 if self._base is None else self._base[entries]
        if self._widths is None:
            return np.add.reduceat(mass * values[successors], starts)

        descending = np.array(sorted(range(len(values)), key=values.tolist().__getitem__)[::-1])
        ranks = descending.argsort()[successors]  # 0 for the best state
        rows, widths = self._rows[entries] - first, self._widths[entries]
        mass = mass + _shares(widths, self._slack[first:last], ranks, rows, starts)
        used = np.flatnonzero(mass)
        terms = np.zeros(len(mass), dtype=object)
        terms[used] = mass[used].astype(object) * values[successors[used]]
        worths = np.add.reduceat(terms, starts)
        if self._to_best is not None:
            best = np.zeros(1, int)
            if self._support is not None:
                allowed = self._support[first:last]
                ranks = descending.argsort()[allowed.indices]
                best = np.minimum.reduceat(ranks, allowed.indptr[:-1])
            worths += self._to_best[first:last] * values[descending[best]]
        return worths


def _shares(
    widths: Integers, slack: Integers, ranks: IntArray, rows: IntArray, starts: IntArray
) -> Integers:
    """What each entry gets of its row's slack, proved optimal."""
    order = np.argsort(rows * (ranks.max() + 1) + ranks, kind="stable")
    before = np.cumsum(widths[order]) - widths[order]  # in int64 it may wrap, but not within a row
    shares = np.empty_like(widths)
    shares[order] = np.minimum(
        np.maximum((slack + before[starts])[rows] - before, 0), widths[order]
    )

    worst_served = np.maximum.reduceat(np.where(shares > 0, ranks, -1), starts)
    best_unfilled = np.minimum.reduceat(np.where(shares < widths, ranks, ranks.max()), starts)
    feasible = (np.add.reduceat(shares, starts) == slack).all()
    if not (feasible and (worst_served <= best_unfilled).all()):
        raise SolverError("the exact step did not meet its dual bound")
    return shares


def point_rows(rows: Rows) -> ExactRows:
    """Each row alone, whose maximum is its expectation."""
    row_of, successors, given = rows.given_entries()
    weights, _ = _over_units(given, row_of, rows.count)
    starts = np.searchsorted(row_of, np.arange(rows.count + 1))
    return ExactRows(starts, successors, np.add.reduceat(weights, starts[:-1]), weights)


def ball_rows(estimate: Rows, radii: list[Fraction], support: CSR) -> ExactRows:
    """L1 balls whose radii are at most 2."""
    centres = point_rows(estimate)
    above, below = np.array([(radius / 2).as_integer_ratio() for radius in radii], dtype=object).T
    totals = np.lcm(centres.totals, below)
    widths = centres._base * (totals // centres.totals)[centres._rows]
    moved = above * (totals // below)
    return ExactRows(centres.starts, centres.successors, totals, None, widths, moved, support)


def box_rows(low: Rows, high: Rows) -> ExactRows | None:
    """Intervals, or None if a lower bound is above its upper one by less than floats can show."""
    low_rows, low_states, lows = low.given_entries()
    rows, successors, highs = high.given_entries()
    ends, units = _over_units(np.append(highs, lows), np.append(rows, low_rows), high.count)
    upper, lower = ends[: len(highs)], np.zeros(len(highs), dtype=object)
    keys, low_keys = rows * high.states + successors, low_rows * high.states + low_states
    places = np.minimum(np.searchsorted(keys, low_keys), len(keys) - 1)
    lower[places] = ends[len(highs) :]
    if (keys[places] != low_keys).any() or (lower > upper).any():
        return None
    starts = np.searchsorted(rows, np.arange(high.count + 1))
    least, most = (np.add.reduceat(end, starts[:-1]) for end in (lower, upper))
    totals = np.minimum(np.maximum(units, least), most)
    return ExactRows(starts, successors, totals, lower, upper - lower)
