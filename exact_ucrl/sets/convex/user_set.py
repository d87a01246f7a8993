"""Any convex set that a user writes as cvxpy constraints. It has the LP method alone."""

from collections.abc import Callable
from typing import Any

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike

from exact_ucrl.compiled.arrays import CSR, BoolArray, FloatArray, IntArray, Table
from exact_ucrl.core import validation
from exact_ucrl.core.errors import InputError, SolverError
from exact_ucrl.sets.base import Ball
from exact_ucrl.sets.convex.cones import ConicForm
from exact_ucrl.sets.lp import Attempt, LPKernel, solve

_BYTES_AN_ENTRY = 3000  # of the cvxpy problems, which are kept for every row


class ConvexSet(Ball):
    """For each row, the distributions p that meet `constraints(p, estimate[row], *data[row])`.

    A known or missing row is its estimate alone.

    Parameters
    ----------
    constraints
        A function that returns a list of cvxpy constraints. It may bring variables of its own.
    estimate, available, known
        As for `L1Set`.
    *data
        Each is one number for all rows, or an array whose first axes are the rows'.

    Examples
    --------
    >>> import cvxpy as cp
    >>> import exact_ucrl as eu
    >>> ball = eu.ConvexSet(lambda p, centre: [cp.norm(p - centre, "inf") <= 0.1], [0.5, 0.5])
    >>> round(eu.optimistic_step(ball, [0, 1], method="lp").value, 6)
    0.6
    """

    lp_tolerance = 1e-7
    _lp_fallback = "CLARABEL"

    def __init__(
        self,
        constraints: Callable[..., Any],
        estimate: Table,
        *data: Any,
        available: ArrayLike | None = None,
        known: ArrayLike | None = None,
    ) -> None:
        if not callable(constraints):
            kind = type(constraints).__name__
            raise InputError(
                f"constraints must be a function of p and a row's estimate, not {kind}"
            )
        super().__init__(estimate, np.inf, available, known)
        size = _BYTES_AN_ENTRY * self.count * (self.states + 50)
        validation.require_memory(size, f"cone programs for {self.count:,} rows")
        self._constraints = constraints
        self._data = [self._row_data(item, f"data[{at}]") for at, item in enumerate(data)]
        self._forms: dict[int, ConicForm] = {}
        self._form(int(self.radius.argmax()))  # a mistake in the function shows now

    def _row_data(self, data: Any, name: str) -> FloatArray:
        array = validation.finite(data, name)
        if array.ndim == 0:
            return np.full(self.count, array)
        for shape in self.shape, self._pairs:
            if array.shape[: len(shape)] == shape:
                rows = array.reshape(-1, *array.shape[len(shape) :])
                return rows[np.arange(self.count) % len(rows)]
        raise InputError(f"{name} has shape {array.shape}, which does not start with {self.shape}")

    def keep_step(self, step: int, rows: slice) -> None:
        super().keep_step(step, rows)
        self._data, self._forms = [item[rows] for item in self._data], {}

    def _place(self, row: int) -> str:
        return validation.row_entry("the set", self.shape, row)

    def _form(self, row: int) -> ConicForm:
        if row not in self._forms:
            p, estimate = cp.Variable(self.states), self.rows.take(np.array([row]))[0]
            given = [p == estimate]
            if self.radius.flat[row]:
                given = self._constraints(p, estimate, *(item[row].copy() for item in self._data))
            given = list(given) if isinstance(given, list | tuple) else [given]
            for at, item in enumerate(given):
                if not isinstance(item, cp.Constraint):
                    raise InputError(f"constraint {at} is {item!r:.60}, not a cvxpy constraint")
                whole = any(
                    x.attributes["boolean"] or x.attributes["integer"] for x in item.variables()
                )
                if whole or not item.is_dcp():
                    raise InputError(f"constraint {at} of {self._place(row)} is not convex (DCP)")
            self._forms[row] = ConicForm(p, given)
        return self._forms[row]

    def holds(self, model: CSR, tolerance: float) -> BoolArray:
        """By a solver's L1 distance to the set, so `tolerance` counts as at least 1e-7."""
        inside, tolerance = np.zeros(self.count, dtype=bool), max(tolerance, self.lp_tolerance)
        for row in np.flatnonzero(np.isfinite(model.sum(axis=1))).tolist():
            program, p = _Program(self, row), model[[row]].toarray()[0]
            distance = cp.norm1(program.p - p)
            problem = cp.Problem(cp.Minimize(distance), program.problem.constraints)
            if not (solve(problem, "CLARABEL") or solve(problem, None)):
                raise SolverError(f"the distance to {self._place(row)} could not be found")
            inside[row] = problem.value <= tolerance and not self._form(row).rules_out(p, tolerance)
        return inside

    def _lp_kernel(self, solver: str) -> LPKernel:
        return _ConvexKernel(self, solver)

    def parameters(self, rows: IntArray) -> tuple[Any, ...]:
        return (rows,)

    def constraints(self, x: Any, mass: Any, *parameters: Any) -> list[Any]:
        return [
            constraint
            for at, row in enumerate(parameters[0])
            for constraint in self._form(row).constraints(x[at], mass[at, 0])[0]
        ]

    def lp_bound(self, rows: IntArray, values: FloatArray, duals: list[Any]) -> FloatArray:
        """The bound of `cones`, from one y a row."""
        forms = zip(map(self._form, rows), duals, strict=True)
        return np.array([form.offset @ y + (values - y @ form.on_p).max() for form, y in forms])


class _Program:
    """One row's step, with the values as a parameter."""

    def __init__(self, confidence: ConvexSet, row: int) -> None:
        self.p, self.values = cp.Variable(confidence.states), cp.Parameter(confidence.states)
        self.inside, self.others = confidence._form(row).constraints(self.p, 1.0)
        objective = cp.Maximize(self.values @ self.p)
        self.problem = cp.Problem(objective, [cp.sum(self.p) == 1, *self.inside])


class _ConvexKernel(LPKernel):
    """Rows differ in more than their numbers, so each has a problem of its own."""

    confidence: ConvexSet
    _hint = "; a bound on a norm is solved better than a tiny bound on its power"

    def __init__(self, confidence: ConvexSet, solver: str) -> None:
        super().__init__(confidence, solver)
        self.block = 1
        self._programs: dict[int, _Program] = {}

    def _attempt(self, rows: IntArray, values: FloatArray, form: Any, solver: str) -> Attempt:
        confidence, row = self.confidence, rows[0]
        if row not in self._programs:
            self._programs[row] = _Program(confidence, row)
        program, conic = self._programs[row], confidence._form(row)
        program.values.value = values
        if not solve(program.problem, solver):
            if program.problem.status == cp.INFEASIBLE and solver == confidence._lp_fallback:
                raise InputError(f"{confidence._place(row)} is empty: no distribution fits it")
            return np.empty((1, len(values))), np.zeros(1, dtype=bool)

        with np.errstate(all="ignore"):  # a NaN fails the comparisons below
            y, p = conic.multipliers(program.inside), np.maximum(program.p.value, 0)
            p = program.p.value = p / p.sum()
            inside = conic.is_met(program.inside, y, confidence.lp_tolerance)
            gap = abs(confidence.lp_bound(rows, values, [y])[0] - p @ values)
            if program.others is not None:
                gap += np.abs(y @ conic.on_others) @ np.maximum(np.abs(program.others.value), 1)
        return p[None], np.array([inside and gap <= confidence.lp_tolerance])
