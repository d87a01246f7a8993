"""Interval sets: for each row, the distributions p with lower ≤ p ≤ upper."""

import math
from fractions import Fraction
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from exact_ucrl.compiled.arrays import CSR, BoolArray, FloatArray, IntArray, Table
from exact_ucrl.core import validation
from exact_ucrl.core.csr import entry_rows, with_entries
from exact_ucrl.core.errors import InputError
from exact_ucrl.core.rows import RepeatedRows, Rows, as_dense, as_table, store_rows
from exact_ucrl.sets.base import ConfidenceSet
from exact_ucrl.sets.box import greedy
from exact_ucrl.sets.box.sparse import SparseBounds
from exact_ucrl.sets.exact import ExactAnswer, ExactValues, solve_interval
from exact_ucrl.sets.exact_rows import ExactRows, box_rows
from exact_ucrl.sets.widths import bernstein_bounds


class IntervalSet(ConfidenceSet):
    """Bounds `lower[..., S]` and `upper[..., S]` on one row or many, dense or scipy.sparse.

    Bounds that miss a total of 1 by rounding alone stand for one distribution: themselves, divided
    by their sum. `unlisted[row]` is the upper bound of the states that a sparse `upper` does not
    store. It is 0 unless the set was made from sparse counts, which rule no successor out.

    Parameters
    ----------
    lower, upper
        Bounds in [0, 1], in any form that `L1Set` takes an estimate. Fractions are kept as they
        are for the exact method.
    available, known
        For a whole model, the actions that exist and the rows that are self-loops, by [s, a]. The
        bounds of missing and of known rows are ignored.

    Examples
    --------
    >>> import exact_ucrl as eu
    >>> eu.optimistic_step(eu.IntervalSet([0.25, 0.25], [0.75, 0.75]), [0, 1]).value
    0.75
    """

    _bounds_from_counts = staticmethod(bernstein_bounds)  # a subclass may draw other bounds

    def __init__(
        self,
        lower: Table,
        upper: Table,
        available: ArrayLike | None = None,
        known: ArrayLike | None = None,
    ) -> None:
        lower, upper = as_table(lower, "lower"), as_table(upper, "upper")
        if _form(lower) != _form(upper):
            raise InputError(f"lower is {_form(lower)}, but upper is {_form(upper)}")
        if marked := available is not None or known is not None:
            self._mark(lower, "lower", available, known)
        self._adopt(lower, upper, np.zeros(math.prod(lower.shape[:-1])), marked)

    @classmethod
    def from_counts(
        cls,
        counts: Table,
        delta: float = 0.05,
        available: ArrayLike | None = None,
        known: ArrayLike | None = None,
        scale: float = 1.0,
    ) -> Self:
        """The estimate N(s, a, s')/N(s, a), give or take `scale` times `bernstein_width`.

        The parameters are those of `L1Set.from_counts`.
        """
        self = cls.__new__(cls)
        rows, seen, delta, scale = self._observe(counts, delta, available, known, scale)
        model = rows.states, rows.count // rows.states, delta, scale
        estimate, unlisted = rows.probabilities(), np.zeros(rows.count)
        if rows.sparse:
            entries = cls._bounds_from_counts(estimate.data, seen[entry_rows(estimate)], *model)
            ends = [with_entries(estimate, end) for end in entries]
            unlisted = cls._bounds_from_counts(0.0, seen, *model)[1] * self._learned
        else:
            ends = list(cls._bounds_from_counts(estimate, seen[:, None], *model))
        lower, upper = (as_table(rows.as_given(end), "bounds") for end in ends)
        self._adopt(lower, upper, unlisted, marked=True)
        return self

    def _adopt(self, lower: Table, upper: Table, unlisted: FloatArray, marked: bool) -> None:
        loops = ~self._learned if marked else None
        low = store_rows(lower, "lower", loops, counts=True)
        high = store_rows(upper, "upper", loops, counts=True)
        self.shape, self.count, self.states = high.shape, high.count, high.states
        self.sparse, self.entries = high.sparse, 2 * high.entries
        self._ends, self.unlisted = (low, high), validation.frozen(unlisted)
        self._repeated = all(isinstance(end, RepeatedRows) for end in self._ends)
        if self._repeated:
            low, high = low.stage(0), high.stage(0)
        _require_order(low, high)
        least, most = _sums(low, high, unlisted[: low.count])
        for name, total, sign, table in ("lower", least, 1, lower), ("upper", most, -1, upper):
            empty = sign * (total - 1) > validation.sum_tolerance(table.dtype, self.states)
            for row in np.flatnonzero(empty)[:1]:
                place = validation.row_entry(name, low.shape, row)
                raise InputError(f"{place} sums to {total[row]:.14g}, so no distribution fits")

    def keep_step(self, step: int, rows: slice) -> None:
        low, high = self._ends
        self._ends, self.unlisted = (low.stage(step), high.stage(step)), self.unlisted[rows]
        self.entries = 2 * self._ends[1].entries

    @cached_property
    def _listed(self) -> SparseBounds:
        from scipy import sparse

        lower, upper = (sparse.csr_array(end.weights()) for end in self._ends)
        return SparseBounds(lower, upper, self.unlisted)

    @cached_property
    def _tables(self) -> list[Table]:
        tables = (end.as_given(end.weights()) for end in self._ends)
        return [table if self.sparse else validation.frozen(table) for table in tables]

    @property
    def lower(self) -> Table:
        return self._tables[0]

    @property
    def upper(self) -> Table:
        return self._tables[1]

    def exact_bounds(self, row: int) -> dict[int, tuple[Fraction, Fraction]]:
        """(lower, upper) of each state that may have mass, as the rationals that were given."""
        lower, upper = (end.given(row) for end in self._ends)
        if self.unlisted[row]:
            upper = dict.fromkeys(range(self.states), self.unlisted.item(row)) | upper
        bounds = {
            state: (
                validation.rational(lower.get(state, 0)),
                validation.rational(upper.get(state, 0)),
            )
            for state in sorted(upper.keys() | lower)
        }
        if any(low > high for low, high in bounds.values()):  # by less than floats can show
            raise InputError(f"row {row} has a lower bound above its upper bound")
        return bounds

    def holds(self, model: CSR, tolerance: float) -> BoolArray:
        mass = np.clip(1, *_sums(*self._ends, self.unlisted))
        return self._listed.outside(model) <= tolerance + np.abs(mass - 1)

    def kernel(self) -> Any:
        if self.sparse:
            return self._listed.kernel()
        lower, upper = (end.expectation() for end in self._ends)
        order = np.arange(self.states, dtype=np.uint32)
        return greedy.DenseInterval(lower.blocks, upper.blocks, order)

    def maximisers(self, values: FloatArray) -> Table:
        if self.sparse:
            return self._listed.maximisers(values)
        rows, upper = (end.weights() for end in self._ends)
        greedy.pour_dense(rows, upper, np.argsort(-values, kind="stable"))
        return rows

    def solve_exactly(self, row: int, values: ExactValues) -> ExactAnswer:
        return solve_interval(self.exact_bounds(row), values)

    @cached_property
    def _exact_rows(self) -> ExactRows | None:
        if self.unlisted.any() or type(self).solve_exactly is not IntervalSet.solve_exactly:
            return None
        return box_rows(*self._ends)

    def parameters(self, rows: IntArray) -> tuple[FloatArray, ...]:
        lower, upper = (as_dense(end.weights(rows)) for end in self._ends)
        upper = np.where(upper > 0, upper, self.unlisted[rows, None])
        mass = np.clip(1, lower.sum(axis=1, keepdims=True), upper.sum(axis=1, keepdims=True))
        return lower / mass, upper / mass

    def constraints(self, x: Any, mass: Any, *parameters: Any) -> list[Any]:
        import cvxpy as cp

        lower, upper = parameters
        return [x >= cp.multiply(mass, lower), x <= cp.multiply(mass, upper)]

    def repair(self, rows: IntArray, x: FloatArray) -> FloatArray:
        lower, upper = self.parameters(rows)
        p = np.clip(x, lower, upper)
        lacking = 1 - p.sum(axis=1, keepdims=True)
        room = np.where(lacking > 0, upper - p, lower - p)
        share = np.abs(lacking) / np.maximum(np.abs(room.sum(axis=1, keepdims=True)), 1e-300)
        return p + np.minimum(share, 1) * room

    def lp_bound(self, rows: IntArray, values: FloatArray, duals: list[Any]) -> FloatArray:
        """t + Σ max(lowerᵢ·(vᵢ − t), upperᵢ·(vᵢ − t)), which bounds the maximum for any t."""
        lower, upper = self.parameters(rows)
        t = np.clip(np.ravel(duals[0]), 0, values.max())
        gain = values - t[:, None]
        return t + np.maximum(lower * gain, upper * gain).sum(axis=1)


def _form(table: Table) -> str:
    return f"{'dense' if isinstance(table, np.ndarray) else 'sparse'} with shape {table.shape}"


def _require_order(low: Rows, high: Rows) -> None:
    """Refuse the first entry at which not lower ≤ upper ≤ 1."""
    lower, upper = (x.weights() if x.sparse else x.expectation().blocks for x in (low, high))
    if upper.max() <= 1 and not (lower > upper).max():
        return
    lower, upper = low.weights(), high.weights()
    at = next(zip(*((lower > upper) + (upper > 1)).nonzero(), strict=True))
    if upper[at] > 1:
        place = validation.row_entry("upper", low.shape, *at)
        raise InputError(f"{place} is {upper[at]}, not a probability")
    place = validation.row_entry("lower", low.shape, *at)
    raise InputError(f"{place} is {lower[at]}, above its upper bound {upper[at]}")


def _sums(low: Rows, high: Rows, unlisted: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Σ lower and Σ upper of each row."""
    lower, upper = low.expectation(), high.expectation()
    least, most = 1 / lower.scale[: low.count], 1 / upper.scale[: low.count]
    return least, most + unlisted * (high.states - np.diff(upper.starts)) if high.sparse else most
