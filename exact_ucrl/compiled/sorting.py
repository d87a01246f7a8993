"""Going."""

from exact_ucrl.compiled.arrays import Indices as Order
from exact_ucrl.compiled.kernels import sort_descending

__all__ = ["Order", "sort_descending"]
