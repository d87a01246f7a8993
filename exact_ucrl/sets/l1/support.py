"""The known support of L1 balls, to which robust-MDP libraries keep by default."""

from functools import cached_property
from typing import Any, Self

import numpy as np

from exact_ucrl.compiled.arrays import CSR, BoolArray, FloatArray, Table
from exact_ucrl.compiled.kernels import padded
from exact_ucrl.core import validation
from exact_ucrl.core.csr import entries_at, entry_rows, with_entries
from exact_ucrl.core.errors import InputError
from exact_ucrl.core.rows import Rows, as_matrix, as_table, is_sparse, repeat, store_rows
from exact_ucrl.sets.l1 import greedy
from exact_ucrl.sets.l1.support_greedy import DenseSupported, SparseSupported

_DENSE_FROM = 0.05  # the share of supported entries above which the dense kernel is faster


class Support:
    """The possible transitions as a CSR array of ones, and the estimate at each of them."""

    def __init__(self, allowed: CSR, weights: FloatArray) -> None:
        self.allowed, self.weights = allowed, weights

    @classmethod
    def around(cls, rows: Rows, allowed: CSR, learned: BoolArray, name: str) -> Self:
        """`allowed` is a CSR array, or None for the estimate's own support.

        A row that is not learned keeps to its estimate.
        """
        from scipy import sparse

        estimate = sparse.csr_array(rows.probabilities())
        allowed = estimate if allowed is None else allowed
        row_of = entry_rows(estimate)
        for at in np.flatnonzero((entries_at(allowed, estimate) == 0) & learned[row_of])[:1]:
            place = validation.row_entry(name, rows.shape, row_of[at], estimate.indices[at])
            raise InputError(f"{place} is above 0, but outside the support")
        allowed = with_entries(allowed, learned[entry_rows(allowed)].astype(float)) + estimate
        allowed.sort_indices()
        return cls(with_entries(allowed, np.ones(allowed.nnz)), entries_at(estimate, allowed))

    def part(self, rows: slice) -> Self:
        starts = self.allowed.indptr
        return type(self)(self.allowed[rows], self.weights[starts[rows.start] : starts[rows.stop]])

    def states_of(self, row: int) -> list[int]:
        return self.allowed.indices[slice(*self.allowed.indptr[row : row + 2])].tolist()

    @cached_property
    def blocks(self) -> FloatArray:
        return store_rows(self.allowed.toarray(), "support", counts=True).laid_out().blocks

    def kernel(self, rows: Any, movable: FloatArray) -> Any:
        if not rows.sparse and self.allowed.nnz > _DENSE_FROM * rows.entries:
            order = np.arange(rows.states, dtype=np.uint32)
            return DenseSupported(rows.blocks, rows.scale, movable, self.blocks, order)
        listed = self.allowed.indptr.astype(np.int64), self.allowed.indices.astype(np.uint32)
        return SparseSupported(*listed, self.weights.copy(), np.ones(padded(rows.count)), movable)

    def maximisers(self, values: FloatArray, movable: FloatArray) -> Any:
        rows = with_entries(self.allowed, self.weights.copy())
        starts, order = rows.indptr.astype(np.int64), np.arange(rows.nnz, dtype=np.uint32)
        greedy.drain_sparse(starts, rows.data, movable, values[rows.indices], order)
        rows.eliminate_zeros()
        return rows


def possible_transitions(support: Table, rows: Rows) -> Any:
    """A CSR array that stores the possible transitions of `rows`, and nothing else."""
    from scipy import sparse

    table: Table = as_table(support, "support")
    shape = (*rows.shape, rows.states)
    if len(shape) == 4 and table.shape in (shape[1:], (shape[1] * shape[2], rows.states)):
        table = repeat(table, shape[0], "support")
    if table.shape not in (shape, (rows.count, rows.states)):
        raise InputError(f"support has shape {table.shape}, not {shape}")
    table = (table if type(table) is np.ndarray else as_matrix(table)).astype(np.float64)
    numbers = table.tocoo().data if is_sparse(table) else table
    name = "support.data" if is_sparse(table) else "support"
    validation.refuse(~(numbers >= 0), numbers, name, "a number of at least 0")
    matrix = sparse.csr_array(as_matrix(table))
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix


def given_support(support: Table, rows: Rows) -> Any:
    """`possible_transitions`, for a set from counts."""
    if support is None or support is True:
        raise InputError(
            "support must say which transitions are possible: counts cannot rule one out"
        )
    return possible_transitions(support, rows)


def start_on_support(
    counts: Table, rows: Rows, allowed: CSR, visits: FloatArray, learned: BoolArray
) -> Rows:
    """The counts, with each unvisited pair around the first state of its support."""
    from scipy import sparse

    unvisited = np.flatnonzero((visits == 0) & learned)
    for row in unvisited[np.diff(allowed.indptr)[unvisited] == 0][:1]:
        raise InputError(f"{validation.row_entry('support', rows.shape, row)} allows no successor")
    if not len(unvisited):
        return rows
    table = as_matrix(as_table(counts, "counts")).astype(np.float64)
    first = unvisited, allowed.indices[allowed.indptr[unvisited]]
    table = table + sparse.csr_array((np.ones(len(unvisited)), first), shape=table.shape)
    return store_rows(as_table(rows.as_given(table), "counts"), "counts", ~learned, counts=True)
