"""The lecture's statements (`lecture`), and the machinery that proves or refutes any inequality.

The names here are for writing an inequality of your own. They load neither numba nor cvxpy.
"""

from exact_ucrl.inequalities.findings import Finding
from exact_ucrl.inequalities.functions import exp, kl, log, sqrt, summation, variance
from exact_ucrl.inequalities.inequality import check_inequality
from exact_ucrl.inequalities.ranges import Models, Sequences, Simplex, Vector
from exact_ucrl.inequalities.real import real

__all__ = [
    "Finding",
    "Models",
    "Sequences",
    "Simplex",
    "Vector",
    "check_inequality",
    "exp",
    "kl",
    "log",
    "real",
    "sqrt",
    "summation",
    "variance",
]
