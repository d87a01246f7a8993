"""Intervals as CSR arrays. A state that a row of `upper` does not list has [0, unlisted[row]]."""

import numpy as np

from exact_ucrl.compiled.arrays import CSR, FloatArray
from exact_ucrl.core import validation
from exact_ucrl.core.csr import entries_at, entry_rows, listing, with_entries
from exact_ucrl.sets.box import greedy


class SparseBounds:
    def __init__(self, lower: CSR, upper: CSR, unlisted: FloatArray) -> None:
        self.lower, self.upper, self.unlisted = lower, upper, unlisted
        self._listed_lower = entries_at(lower, upper)

    def kernel(self) -> greedy.SparseInterval:
        starts, successors = listing(self.upper)
        bounds = self._listed_lower, self.upper.data, self.unlisted
        ranked = self.upper.shape[1] if self.unlisted.any() else 0
        room = np.arange(ranked, dtype=np.uint32), np.empty(ranked, np.int64), np.zeros(ranked + 1)
        places = np.arange(self.upper.nnz)
        return greedy.SparseInterval(starts, successors.copy(), places, *bounds, *room)

    def _upper_at(self, pattern: CSR) -> FloatArray:
        upper = entries_at(self.upper, pattern)
        return np.where(upper > 0, upper, self.unlisted[entry_rows(pattern)])

    def maximisers(self, values: FloatArray) -> CSR:
        # List as many of the best states as the slack can reach.
        reach, some = np.zeros(len(self.unlisted), np.int64), self.unlisted > 0
        with np.errstate(over="ignore"):
            filled = np.maximum(1 - self.lower.sum(axis=1)[some], 0) / self.unlisted[some]
        reach[some] = np.minimum(filled + 1 + np.diff(self.upper.indptr)[some], len(values))
        validation.require_memory(64 * int(reach.sum()), "the optimal distributions")
        starts = np.append(0, reach.cumsum())
        ranks = np.arange(starts[-1]) - np.repeat(starts[:-1], reach)
        descending = np.argsort(-values, kind="stable")
        best = np.ones(len(ranks)), descending[ranks], starts
        listed = self.upper + type(self.upper)(best, shape=self.upper.shape)
        listed.sort_indices()

        p = entries_at(self.lower, listed)
        by_row_and_rank = entry_rows(listed) * len(values) + descending.argsort()[listed.indices]
        order = by_row_and_rank.argsort()
        greedy.pour_sparse(listed.indptr.astype(np.int64), p, self._upper_at(listed), order)
        rows = with_entries(listed, p)
        rows.eliminate_zeros()
        return rows

    def outside(self, model: CSR) -> FloatArray:
        """The mass by which each row of a CSR array is beyond its bounds."""
        above = with_entries(model, np.maximum(model.data - self._upper_at(model), 0))
        return (above + (self.lower - model).maximum(0)).sum(axis=1)
