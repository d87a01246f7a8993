"""The stored entries of CSR arrays."""

import numpy as np

from exact_ucrl.compiled.arrays import CSR, FloatArray, IntArray


def entry_rows(matrix: CSR) -> IntArray:
    """The row of each entry that a CSR array stores."""
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))


def with_entries(matrix: CSR, entries: FloatArray) -> CSR:
    """A CSR array with other numbers in the places that `matrix` stores."""
    return type(matrix)((entries, matrix.indices.copy(), matrix.indptr.copy()), shape=matrix.shape)


def entries_at(matrix: CSR, pattern: CSR) -> FloatArray:
    """What `matrix` holds in each place that the CSR array `pattern` stores."""
    if pattern.nnz == 0:  # scipy answers an empty index with a sparse array
        return np.zeros(0)
    same_rows = np.array_equal(matrix.indptr, pattern.indptr)
    if same_rows and np.array_equal(matrix.indices, pattern.indices):
        return matrix.data.copy()
    return matrix[entry_rows(pattern), pattern.indices]
