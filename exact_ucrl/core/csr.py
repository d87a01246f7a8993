"""The stored entries of CSR arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from exact_ucrl.compiled.arrays import CSR, Indices, IntArray


def entry_rows(matrix: CSR) -> IntArray:
    """The row of each entry that a CSR array stores."""
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))


def listing(matrix: CSR) -> tuple[IntArray, Indices]:
    """Where each row of a CSR array starts, and each entry's state, as kernels read them."""
    states = matrix.indices.astype(np.int32, copy=False).view(np.uint32)
    return matrix.indptr.astype(np.int64), states


def with_entries(matrix: CSR, entries: NDArray[Any]) -> CSR:
    """A CSR array with other numbers in the places that `matrix` stores."""
    return type(matrix)((entries, matrix.indices.copy(), matrix.indptr.copy()), shape=matrix.shape)


def entries_at(matrix: CSR, pattern: CSR) -> NDArray[Any]:
    """What `matrix` holds in each place that the CSR array `pattern` stores."""
    if pattern.nnz == 0:  # scipy answers an empty index with a sparse array
        return np.zeros(0, matrix.dtype)
    same_rows = np.array_equal(matrix.indptr, pattern.indptr)
    if same_rows and np.array_equal(matrix.indices, pattern.indices):
        return matrix.data.copy()
    return matrix[entry_rows(pattern), pattern.indices]
