"""What a confidence set supplies. Planners and the three step methods know nothing else of it."""

import copy
import math
from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from exact_ucrl.compiled.arrays import CSR, BoolArray, FloatArray, IntArray, Table
from exact_ucrl.core import validation
from exact_ucrl.core.errors import InputError
from exact_ucrl.core.rows import as_matrix, as_table, pair_shape, repeat
from exact_ucrl.sets.exact import ExactAnswer, ExactValues
from exact_ucrl.sets.exact_rows import ExactRows


class UnknownMethod(InputError):
    """A set has no such method of taking the step."""


class ConfidenceSet(ABC):
    """A convex set of distributions for each row. Every method here maximises.

    A set supplies cvxpy constraints and their bound, and if it can a kernel and an exact solver.
    Rows are counted flat, s·A + a, and the values that a method receives have 0 as their least.
    A set whose rows have the shape (H, S, A) is `staged`: step h has the rows (h·S + s)·A + a.

    A subclass sets `shape`, `count`, `states` and `entries`, and writes `holds`, `parameters`,
    `constraints` and `lp_bound`. `kernel` and `maximisers` add the greedy method, `solve_exactly`
    the exact one, and `keep_step` the steps of a staged set. `check_set` tests all of these.
    """

    shape: tuple[int, ...]  # the rows' axes: () for one row, (S, A) for a model, (S·A,) if sparse
    count: int  # of rows
    states: int
    entries: int  # numbers that one backup reads
    sparse: bool = False
    _repeated = False  # staged, with the rows of one step stored for all
    visits: FloatArray | None = None  # N(s, a), if the set was made from counts
    lp_tolerance = 1e-9  # widest duality gap and infeasibility accepted, for values in [0, 1]
    _lp_fallback = "HIGHS"  # solves a row again when the chosen solver misses that tolerance

    @property
    def staged(self) -> bool:
        """Whether the set has rows for each step of an episode."""
        return len(self.shape) == 3 and self.shape[1] == self.states

    @property
    def _pairs(self) -> tuple[int, ...]:
        """The shape of `available`: (S, A) wherever the rows can be read as a model."""
        if self.staged:
            return self.shape[1:]
        if len(self.shape) == 1 and self.count % self.states == 0:
            return self.states, self.count // self.states
        return self.shape

    @cached_property
    def available(self) -> BoolArray:
        return validation.frozen(np.ones(self._pairs, dtype=bool))

    @cached_property
    def known(self) -> BoolArray:
        return validation.frozen(np.zeros(self._pairs, dtype=bool))

    @property
    def _learned(self) -> BoolArray:
        """The rows that are available and not known, as a flat array."""
        return self._by_row(self.available & ~self.known)

    def _by_row(self, marks: BoolArray) -> BoolArray:
        """marks[s, a] as a flat array with an entry for each row, at every step."""
        flat = marks.ravel()
        return flat if len(flat) == self.count else np.tile(flat, self.count // len(flat))

    def stage(self, step: int) -> Self:
        """The pooled set of one step. A set that is not staged is the same at every step."""
        if not self.staged:
            return self
        step = validation.whole(step, "step", 0, self.shape[0] - 1)
        part = copy.copy(self)
        for name in vars(self).keys() - {"available", "known", "rows"}:
            if isinstance(getattr(type(self), name, None), cached_property):
                del vars(part)[name]
        part.count = self.count // self.shape[0]
        part.shape = (part.count,) if self.sparse else self.shape[1:]
        part.visits = None if self.visits is None else self.visits[step]
        part._repeated = False
        part.keep_step(step, slice(step * part.count, (step + 1) * part.count))
        return part

    def keep_step(self, step: int, rows: slice) -> None:
        """On a shallow copy of a staged set, replace each array by its part for these rows."""
        raise InputError(f"{type(self).__name__} cannot give the set of one step")

    def _mark(
        self, table: Table, name: str, available: ArrayLike | None, known: ArrayLike | None
    ) -> None:
        """Check and set `available` and `known` for a table's rows. None is the default."""
        pairs = pair_shape(table, name, staged=True)
        self.count = math.prod(table.shape[:-1])
        self.available, self.known = validation.marks(pairs, available, known)

    def __repr__(self) -> str:
        staged = ", staged=True" if self.staged else ""
        return f"{type(self).__name__}(rows={self.shape}, states={self.states}{staged})"

    def contains(self, model: Table, tolerance: float = 1e-9) -> BoolArray:
        """Which rows of `model` are distributions in their sets, up to `tolerance` of mass.

        The answer has the rows' shape. It is true for a missing action, whatever its row holds.
        A staged set also takes one model for all steps.
        """
        from scipy import sparse

        table = as_table(model, "model")
        if self.staged and math.prod(table.shape[:-1]) * self.shape[0] == self.count:
            table = repeat(table, self.shape[0], "model")
        if table.shape[-1] != self.states or math.prod(table.shape[:-1]) != self.count:
            raise InputError(f"model has shape {table.shape}, not {(*self.shape, self.states)}")
        matrix = sparse.csr_array(as_matrix(table).astype(np.float64))
        matrix.sum_duplicates()
        with np.errstate(all="ignore"):  # a NaN fails the comparisons
            total = matrix.sum(axis=1)
            inside = (abs(total - 1) <= tolerance) & (abs(matrix).sum(axis=1) - total <= tolerance)
            inside &= self.holds(matrix, tolerance)
        return (inside | ~self._by_row(self.available)).reshape(self.shape)

    @abstractmethod
    def holds(self, model: CSR, tolerance: float) -> BoolArray:
        """Which rows of a CSR array meet the set's own constraints, as a flat array."""

    def _lacks(self, method: str) -> UnknownMethod:
        return UnknownMethod(f"{type(self).__name__} has no {method} method; use method='lp'")

    def kernel(self) -> Any:
        """A fresh compiled kernel (see `exact_ucrl.compiled.kernels`), for one caller at a time."""
        raise self._lacks("greedy")

    def maximisers(self, values: FloatArray) -> Table:
        """The kernel's optimal distributions as (count, states): an array, or CSR if sparse."""
        raise self._lacks("greedy")

    def _step_alone(self, values: Any, sign: int) -> tuple[float, FloatArray] | None:
        """The greedy value and distribution of a single row, if they can be had with no kernel."""
        return None

    def solve_exactly(self, row: int, values: ExactValues) -> ExactAnswer:
        """A row's maximum in rationals, with a distribution that attains it."""
        raise self._lacks("exact")

    @cached_property
    def _exact_rows(self) -> ExactRows | None:
        """The set in a form whose exact step is taken for all rows at once, if it has one."""
        return None

    def _lp_kernel(self, solver: str) -> Any:
        """The set's own subclass of `LPKernel`, if the common one will not do."""
        return None

    @abstractmethod
    def parameters(self, rows: IntArray) -> tuple[FloatArray, ...]:
        """The numbers that `constraints` needs for these rows, with rows on the first axis."""

    @abstractmethod
    def constraints(self, x: Any, mass: Any, *parameters: Any) -> list[Any]:
        """cvxpy constraints that put row i of x in mass[i] times its set, beyond the simplex.

        The mass is a column: ones for a step, and occupancies for the occupancy LP. The sets of a
        class share compiled problems, so whatever differs between them comes in `parameters`.
        """

    def repair(self, rows: IntArray, x: FloatArray) -> FloatArray:
        """Move distributions that a solver left just outside the set into it."""
        return x

    @abstractmethod
    def lp_bound(self, rows: IntArray, values: FloatArray, duals: list[Any]) -> FloatArray:
        """An upper bound on each row's maximum, valid for any multipliers and tight for the best.

        `duals` are the solver's, for Σx = mass and then for each of `constraints`.
        """


def require_set(confidence: Any) -> None:
    if not isinstance(confidence, ConfidenceSet):
        kind = type(confidence).__name__
        raise InputError(f"expected a confidence set, such as L1Set(estimate, radius), not {kind}")
