"""The array types of signatures."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.float64]
IntArray = NDArray[np.int64]
Indices = NDArray[np.uint32]
BoolArray = NDArray[np.bool_]

# scipy.sparse has no annotations, so these two are names for the reader alone.
Records: TypeAlias = NDArray[np.void]  # of a structured dtype
CSR: TypeAlias = Any  # a `scipy.sparse.csr_array`
Table: TypeAlias = Any  # rows over the states: array-like, sparse, or a list of sparse matrices
