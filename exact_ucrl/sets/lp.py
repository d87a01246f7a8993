"""The step as an explicit cvxpy problem. It sorts nothing, and knows nothing of the greedy rule.

No answer is taken on the solver's word. Its distribution is repaired into the set, its multipliers
give an upper bound, and the two must meet within the set's tolerance.
"""

import functools
import math
import signal
import threading
import warnings
from collections.abc import Hashable
from importlib.util import find_spec
from typing import Any

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike

from exact_ucrl.compiled.arrays import BoolArray, FloatArray, IntArray, Table
from exact_ucrl.core import validation
from exact_ucrl.core.errors import InputError, SolverError
from exact_ucrl.sets.base import ConfidenceSet, require_set

SOLVER_OPTIONS: dict[str, dict[str, float]] = {
    "ECOS": {"abstol": 1e-10, "reltol": 1e-10, "feastol": 1e-10},
    "HIGHS": {
        "primal_feasibility_tolerance": 1e-10,
        "dual_feasibility_tolerance": 1e-10,
        "small_matrix_value": 1e-12,
    },
    "CLARABEL": {"tol_gap_abs": 1e-11, "tol_gap_rel": 1e-11, "tol_feas": 1e-11},
}

_BLOCK_ENTRIES = 800  # cvxpy's overhead favours large blocks of rows, and ECOS small ones
_PARAMETRISED_STATES = 2000  # above this, compiling a reusable problem costs more than it saves

Attempt = tuple[FloatArray, BoolArray]  # distributions in the set, and which are proved optimal

# ECOS swaps the handler of Ctrl-C for its own while it runs, and so does `catch_warnings` the
# filters. Two threads at once would each put back the other's.
_ONE_AT_A_TIME = threading.RLock()


@functools.cache
def has_ecos() -> bool:
    """ECOS has no wheel for some platforms, and is not installed there."""
    return find_spec("ecos") is not None


def solver_name(solver: str | None = None) -> str:
    """The name of an installed solver. None is ECOS where it is installed, and else Clarabel."""
    if solver is None:
        return "ECOS" if has_ecos() else "CLARABEL"
    name = validation.choice(str(solver).upper(), SOLVER_OPTIONS, "solver")
    if name == "ECOS" and not has_ecos():
        raise InputError(
            "the solver ECOS is not installed: choose CLARABEL or HIGHS, "
            "or `pip install ecos`, which may need a C compiler"
        )
    return name


def _returns(problem: cp.Problem, solver: str, options: dict[str, Any]) -> bool:
    """Run a solver. cvxpy has three ways to say that it failed."""
    with _ONE_AT_A_TIME, warnings.catch_warnings():
        warnings.filterwarnings("ignore", message="Solution may be inaccurate")
        try:
            problem.solve(solver=solver, warm_start=False, **SOLVER_OPTIONS[solver], **options)
        except (cp.SolverError, KeyError):  # the second is a status of ECOS that it does not list
            return False
        except ValueError as error:
            if "invalid solution" in str(error):  # and this is one of HiGHS
                return False
            raise
    return True


def solve(problem: cp.Problem, solver: str | None, **options: Any) -> bool:
    """Solve at tight tolerances. Say whether there is an answer; judging it is up to the caller."""
    name = solver_name(solver)
    if not _returns(problem, name, options):
        # ECOS catches Ctrl-C itself, and cvxpy reports it as a failure. A true failure repeats.
        if name != "ECOS" or not _returns(problem, name, options):
            return False
        signal.raise_signal(signal.SIGINT)  # for the main thread, whichever thread this is
    return problem.status in cp.settings.SOLUTION_PRESENT


def _problem(form: Any, rows: int, values: Any, parameters: Any) -> cp.Problem:
    p = cp.Variable((rows, values.size), name="p", nonneg=True)
    mass = np.ones((rows, 1))
    simplex = cp.sum(p, axis=1, keepdims=True) == mass
    inside = form.constraints(p, mass, *parameters)
    return cp.Problem(cp.Maximize(cp.sum(p @ values)), [simplex, *inside])


def step_problem(confidence: ConfidenceSet, values: ArrayLike) -> cp.Problem:
    """The step as an unsolved, unscaled cvxpy problem. Its variable "p" holds the distributions.

    Rows do not interact, so its optimum is the sum of their maxima.

    Parameters
    ----------
    confidence
        The set, with one row or many.
    values
        One number for each state.
    """
    require_set(confidence)
    values = validation.shaped(validation.finite(values, "values"), (confidence.states,), "values")
    validation.require_memory(2000 * confidence.count * confidence.states, "one LP over all rows")
    parameters = confidence.parameters(np.arange(confidence.count))
    return _problem(confidence, confidence.count, values, parameters)


@functools.lru_cache(maxsize=64)
def _slot(thread: int, kind: type, shapes: Hashable, solver: str) -> list[Any]:
    """Room for one compiled problem. Its parameters change, so threads cannot share it."""
    return []


class LPKernel:
    """The LP of any set, as a kernel. `fallbacks` counts the rows that took a second solver."""

    _hint = ""  # ends the message of a failure

    def __init__(self, confidence: ConfidenceSet, solver: str | None) -> None:
        self.confidence = confidence
        self.solver = solver_name(solver)
        self.tolerance = confidence.lp_tolerance
        rows = math.prod(confidence._pairs)  # of one step
        blocks = math.ceil(rows / max(1, _BLOCK_ENTRIES // confidence.states))
        self.block = math.ceil(rows / blocks)  # the last one is padded: keep it full
        self.fallbacks = 0

    def prepare(self, values: FloatArray) -> None:
        pass

    def fill(self, values: FloatArray, out: FloatArray, first: int, last: int) -> None:
        for row in range(first, last, self.block):
            rows = np.arange(row, min(row + self.block, last))
            out[rows] = self.solve_rows(rows, values) @ values

    def maximisers(self, values: FloatArray) -> Table:
        from scipy import sparse

        count = self.confidence.count
        validation.require_memory(
            16 * count * len(values), "the LP's distributions, which are dense,"
        )
        distributions = self.solve_rows(np.arange(count), values)
        return sparse.csr_array(distributions) if self.confidence.sparse else distributions

    def solve_rows(self, rows: IntArray, values: FloatArray) -> FloatArray:
        """Checked maximisers of some rows, for values whose least is 0."""
        unit = values / (values.max() or 1)
        answers = np.empty((len(rows), len(values)))
        for first in range(0, len(rows), self.block):
            some = rows[first : first + self.block]
            filled = np.resize(some, self.block)
            found, good = self._attempt(filled, unit, self.confidence, self.solver)
            for at in np.flatnonzero(~good[: len(some)]):
                found[at] = self._again(some[at : at + 1], unit)
            answers[first : first + self.block] = found[: len(some)]
        return answers

    def _retries(self, row: int) -> list[tuple[Any, str]]:
        """What to try in turn on a row that failed its check: a form of the set, and a solver."""
        solvers = dict.fromkeys([self.confidence._lp_fallback, self.solver, "CLARABEL"])
        return [(self.confidence, solver) for solver in solvers]

    def _again(self, row: IntArray, values: FloatArray) -> FloatArray:
        self.fallbacks += 1
        retries = self._retries(row.item())
        for form, solver in retries:
            found, good = self._attempt(row, values, form, solver)
            if good[0]:
                return found[0]
        solvers = " or ".join(dict.fromkeys(solver for _, solver in retries))
        raise SolverError(
            f"row {row[0]}: no checked optimum within {self.tolerance:g} from {solvers}{self._hint}"
        )

    def _inside(self, problem: cp.Problem, rows: IntArray) -> FloatArray:
        """The distributions of a solved problem, moved into the set."""
        p = np.maximum(problem.objective.variables()[0].value, 0)
        return self.confidence.repair(rows, p / p.sum(axis=1, keepdims=True))

    def _attempt(self, rows: IntArray, values: FloatArray, form: Any, solver: str) -> Attempt:
        """Solve the `parameters` and `constraints` of `form`, and check the answer by the set."""
        numbers = (values, *form.parameters(rows))
        shapes = (len(rows), *(array.shape for array in numbers))
        kind: type = type(form)
        slot = _slot(threading.get_ident(), kind, shapes, solver)
        if not slot:
            symbols = [cp.Parameter(array.shape) for array in numbers]
            slot += [_problem(form, len(rows), symbols[0], symbols[1:]), symbols]
        problem, symbols = slot
        for symbol, array in zip(symbols, numbers, strict=True):
            symbol.save_value(array)
        if not solve(problem, solver, ignore_dpp=len(values) > _PARAMETRISED_STATES):
            return np.empty((len(rows), len(values))), np.zeros(len(rows), dtype=bool)

        with np.errstate(all="ignore"):  # a NaN fails the comparisons below
            p = self._inside(problem, rows)
            duals = [constraint.dual_value for constraint in problem.constraints]
            gap = self.confidence.lp_bound(rows, values, duals) - p @ values
            return p, np.abs(gap) <= self.tolerance
