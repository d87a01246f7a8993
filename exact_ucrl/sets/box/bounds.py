"""The bounds of an interval set, dense or sparse, behind one interface."""

from typing import Any

import numpy as np

from exact_ucrl.compiled.arrays import CSR, FloatArray, IntArray, Table
from exact_ucrl.compiled.simd import LANES
from exact_ucrl.core import validation
from exact_ucrl.core.csr import entries_at, entry_rows, with_entries
from exact_ucrl.core.errors import InputError
from exact_ucrl.core.rows import Rows
from exact_ucrl.sets.box import greedy


def _refuse_order(lower: Rows, row: int, state: int, low: float, high: float) -> None:
    place = lower.shape, row, state
    if high > 1:
        raise InputError(f"{validation.row_entry('upper', *place)} is {high}, not a probability")
    raise InputError(
        f"{validation.row_entry('lower', *place)} is {low}, above its upper bound {high}"
    )


class DenseBounds:
    def __init__(self, lower: Any, upper: Any) -> None:
        self._lower, self._upper = lower.blocks, upper.blocks
        self._count, self._states = lower.count, lower.states
        if self._upper.max() > 1 or (self._lower > self._upper).any():
            low, high = self.tables()
            row, state = np.argwhere((low > high) | (high > 1))[0]
            _refuse_order(lower, row, state, low[row, state], high[row, state])
        self.least, self.most = 1 / lower.scale[: lower.count], 1 / upper.scale[: lower.count]

    def take(self, rows: IntArray) -> tuple[FloatArray, FloatArray]:
        place = rows // LANES, slice(None), rows % LANES
        return np.ascontiguousarray(self._lower[place]), np.ascontiguousarray(self._upper[place])

    def tables(self) -> tuple[Any, Any]:
        return self.take(np.arange(self._count))

    def kernel(self) -> Any:
        order = np.arange(self._states, dtype=np.uint32)
        return greedy.DenseInterval(self._lower, self._upper, order)

    def maximisers(self, values: FloatArray) -> FloatArray:
        rows, upper = self.tables()
        greedy.pour_dense(rows, upper, np.argsort(-values, kind="stable"))
        return rows

    def outside(self, model: CSR) -> FloatArray:
        """The mass by which each row of a CSR array is beyond its bounds."""
        p = model.toarray()
        return np.abs(p - np.clip(p, *self.tables())).sum(axis=1)


class SparseBounds:
    """A state that a row of `upper` does not list has the interval [0, unlisted[row]]."""

    def __init__(self, lower: Any, upper: Any, unlisted: FloatArray) -> None:
        self._lower, self._upper, self._unlisted = lower.matrix, upper.matrix, unlisted
        self._listed_lower, tops = entries_at(self._lower, self._upper), self._upper.data
        all_listed = np.count_nonzero(self._listed_lower) == self._lower.nnz
        if not all_listed or ((self._listed_lower > tops) | (tops > 1)).any():
            wrong = ((self._lower > self._upper) + (self._upper > 1)).tocoo()
            row, state = wrong.row[0], wrong.col[0]
            _refuse_order(lower, row, state, self._lower[row, state], self._upper[row, state])
        self.least = self._lower.sum(axis=1)
        self.most = self._upper.sum(axis=1) + unlisted * (upper.states - np.diff(upper.starts))

    def take(self, rows: IntArray) -> tuple[FloatArray, FloatArray]:
        validation.require_memory(32 * len(rows) * self._upper.shape[1], "bounds made dense")
        upper = self._upper[rows].toarray()
        return self._lower[rows].toarray(), np.where(upper > 0, upper, self._unlisted[rows, None])

    def tables(self) -> tuple[Any, Any]:
        return self._lower.copy(), self._upper.copy()

    def kernel(self) -> Any:
        upper = self._upper
        ranked = upper.shape[1] if self._unlisted.any() else 0
        return greedy.SparseInterval(
            upper.indptr.astype(np.int64),
            upper.indices.astype(np.uint32),
            np.arange(upper.nnz),
            self._listed_lower,
            upper.data,
            self._unlisted,
            np.arange(ranked, dtype=np.uint32),
            np.empty(ranked, np.int64),
            np.zeros(ranked + 1),
        )

    def _upper_at(self, pattern: CSR) -> FloatArray:
        upper = entries_at(self._upper, pattern)
        return np.where(upper > 0, upper, self._unlisted[entry_rows(pattern)])

    def maximisers(self, values: FloatArray) -> Table:
        # List as many of the best states as the slack can reach.
        reach, some = np.zeros(len(self.least), np.int64), self._unlisted > 0
        with np.errstate(over="ignore"):
            filled = np.maximum(1 - self.least[some], 0) / self._unlisted[some]
        reach[some] = np.minimum(filled + 1 + np.diff(self._upper.indptr)[some], len(values))
        validation.require_memory(64 * int(reach.sum()), "the optimal distributions")
        starts = np.append(0, reach.cumsum())
        ranks = np.arange(starts[-1]) - np.repeat(starts[:-1], reach)
        descending = np.argsort(-values, kind="stable")
        best = np.ones(len(ranks)), descending[ranks], starts
        listed = self._upper + type(self._upper)(best, shape=self._upper.shape)
        listed.sort_indices()

        p = entries_at(self._lower, listed)
        by_row_and_rank = entry_rows(listed) * len(values) + descending.argsort()[listed.indices]
        order = by_row_and_rank.argsort()
        greedy.pour_sparse(listed.indptr.astype(np.int64), p, self._upper_at(listed), order)
        rows = with_entries(listed, p)
        rows.eliminate_zeros()
        return rows

    def outside(self, model: CSR) -> FloatArray:
        above = with_entries(model, np.maximum(model.data - self._upper_at(model), 0))
        return (above + (self._lower - model).maximum(0)).sum(axis=1)
