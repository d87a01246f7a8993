"""The known support of L1 balls, as a CSR array that is true where a transition is possible."""

import numpy as np

from exact_ucrl.compiled.arrays import CSR, BoolArray, Table
from exact_ucrl.core import validation
from exact_ucrl.core.csr import entries_at, entry_rows, with_entries
from exact_ucrl.core.errors import InputError
from exact_ucrl.core.rows import Rows, as_matrix, as_table, is_sparse, repeat, store_rows


def above_zero(matrix: Table) -> CSR:
    from scipy import sparse

    return sparse.csr_array(matrix > 0)


def possible_transitions(support: Table, rows: Rows) -> CSR:
    """The support that was given for `rows`, checked."""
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
    return above_zero(as_matrix(table))


def around(rows: Rows, allowed: CSR, learned: BoolArray, name: str) -> CSR:
    """The support of each row's ball. A row that is not learned keeps to its estimate."""
    estimate = above_zero(rows.weights())
    row_of = entry_rows(estimate)
    for at in np.flatnonzero(~entries_at(allowed, estimate) & learned[row_of])[:1]:
        place = validation.row_entry(name, rows.shape, row_of[at], estimate.indices[at])
        raise InputError(f"{place} is above 0, but outside the support")
    return with_entries(allowed, learned[entry_rows(allowed)]) + estimate


def start_on_support(rows: Rows, allowed: CSR, unvisited: BoolArray) -> Rows:
    """Counts in which each unvisited row is at the first state of its support, and no self-loop."""
    from scipy import sparse

    for row in np.flatnonzero(unvisited & (np.diff(allowed.indptr) == 0))[:1]:
        raise InputError(f"{validation.row_entry('support', rows.shape, row)} allows no successor")
    if not unvisited.any():
        return rows
    first = np.flatnonzero(unvisited), allowed.indices[allowed.indptr[:-1][unvisited]]
    table = sparse.csr_array((np.ones(len(first[0])), first), shape=allowed.shape)
    table = table + sparse.diags_array(1.0 - unvisited) @ rows.weights()
    return store_rows(as_table(rows.as_given(table), "counts"), "counts", counts=True)
