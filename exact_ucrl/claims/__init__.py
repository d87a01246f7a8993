"""The lecture's statements (`lecture`), and the machinery that proves or refutes any inequality.

The names here are for a lemma or an argument of your own. They load neither numba nor cvxpy.
"""

from exact_ucrl.arguments.kernel import Argument
from exact_ucrl.arguments.lines import Line
from exact_ucrl.arguments.terms import Term, for_all, implies, maximum, minimum, sum_over, where
from exact_ucrl.inequalities.findings import Finding
from exact_ucrl.inequalities.functions import exp, kl, log, sqrt, summation, variance
from exact_ucrl.inequalities.inequality import check_inequality
from exact_ucrl.inequalities.ranges import Models, Sequences, Simplex, Vector
from exact_ucrl.inequalities.real import real

__all__ = [
    "Argument",
    "Finding",
    "Line",
    "Models",
    "Sequences",
    "Simplex",
    "Term",
    "Vector",
    "check_inequality",
    "exp",
    "for_all",
    "implies",
    "kl",
    "log",
    "maximum",
    "minimum",
    "real",
    "sqrt",
    "sum_over",
    "summation",
    "variance",
    "where",
]
