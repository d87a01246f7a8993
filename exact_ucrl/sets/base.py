"""What a confidence set supplies, and what the sets share that have an estimate and a radius.

Planners and the three step methods know nothing else of a set.
"""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from exact_ucrl.compiled.arrays import CSR, BoolArray, FloatArray, IntArray, Table
from exact_ucrl.core import validation
from exact_ucrl.core.errors import InputError
from exact_ucrl.core.rows import (
    RepeatedRows,
    Rows,
    as_matrix,
    as_table,
    is_staged,
    pair_shape,
    repeat,
    store_rows,
    visits,
)
from exact_ucrl.sets.exact import ExactAnswer, ExactValues
from exact_ucrl.sets.exact_rows import ExactRows

Radius = Callable[[FloatArray], ArrayLike]


class Sample(NamedTuple):
    """Checked counts. A row that is unvisited, known or missing is a self-loop with no visits."""

    rows: Rows
    visits: FloatArray  # flat
    delta: float
    scale: float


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

    def _observe(
        self,
        counts: Table,
        delta: float,
        available: ArrayLike | None,
        known: ArrayLike | None,
        scale: float,
    ) -> Sample:
        """Check the arguments of a `from_counts`, and set the marks and `visits`."""
        table = as_table(counts, "counts")
        delta, scale = validation.failure_probability(delta), validation.radius_scale(scale)
        validation.require_memory(64 * math.prod(table.shape[:-1]), f"{table.shape[-1]:,} states")
        self._mark(table, "counts", available, known)
        seen = visits(table) * self._learned
        shape = table.shape[:-1] if is_staged(table) else self.available.shape
        self.visits = validation.frozen(seen.reshape(shape))
        return Sample(store_rows(table, "counts", seen == 0, counts=True), seen, delta, scale)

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


def require_set(confidence: object) -> None:
    if not isinstance(confidence, ConfidenceSet):
        kind = type(confidence).__name__
        raise InputError(f"expected a confidence set, such as L1Set(estimate, radius), not {kind}")


class Ball(ConfidenceSet):
    """The distributions within `radius` of `estimate`, by a distance that a subclass defines."""

    # (visits, S, rows for each state, δ, scale) -> radius, as in `widths`, if counts give one
    _radius_from_visits: Callable[..., Any] | None = None

    def __init__(
        self,
        estimate: Table,
        radius: ArrayLike,
        available: ArrayLike | None = None,
        known: ArrayLike | None = None,
    ) -> None:
        table = as_table(estimate, "estimate")
        missing = None
        if available is not None or known is not None:
            self._mark(table, "estimate", available, known)
            missing = ~self._by_row(self.available)
        self._adopt(store_rows(table, "estimate", missing), radius, missing is not None)

    @classmethod
    def from_counts(
        cls,
        counts: Table,
        delta: float = 0.05,
        available: ArrayLike | None = None,
        known: ArrayLike | None = None,
        scale: float = 1.0,
        *,
        radius: Radius | None = None,
    ) -> Self:
        """The estimate N(s, a, s')/N(s, a), with the radius that this class draws from counts.

        The parameters are those of `L1Set.from_counts`.
        """
        if cls._radius_from_visits is None:
            raise InputError(f"{cls.__name__} has no radius from counts; give it an estimate")
        self = cls.__new__(cls)
        sample = self._observe(counts, delta, available, known, scale)
        self._adopt_sample(sample, sample.rows.states, radius)
        return self

    def _adopt_sample(
        self, sample: Sample, successors: int | IntArray, radius: Radius | None
    ) -> None:
        """The one rule from counts to balls. A row has `successors` possible next states."""
        rows, seen, delta, scale = sample
        rule: Any = self._radius_from_visits
        radii = rule(seen, successors, rows.count / successors, delta, scale)
        if radius is not None:
            if not callable(radius):
                raise InputError(f"radius must be a function of the visits, not {radius!r:.60}")
            own = validation.numeric(radius(np.maximum(seen, 1)), "radius").astype(np.float64)
            if own.shape not in ((), seen.shape):
                raise InputError(f"radius(visits) has shape {own.shape}, not {seen.shape}")
            radii = np.where(seen > 0, scale * own if scale else 0, radii)
        self._adopt(rows, radii.reshape(rows.shape), marked=True)

    def _adopt(self, rows: Rows, radius: ArrayLike, marked: bool) -> None:
        self.rows, self.shape, self.sparse = rows, rows.shape, rows.sparse
        self.count, self.states, self.entries = rows.count, rows.states, rows.entries
        self._repeated = isinstance(rows, RepeatedRows)
        given = validation.numeric(radius, "radius")
        if given.shape == self._pairs and not self.staged:
            given = given.reshape(self.shape)
        elif given.shape != self.shape:
            try:
                given = np.broadcast_to(given, self.shape)
            except ValueError:
                raise InputError(f"radius has shape {given.shape}, not {self.shape}") from None
        if marked:
            given = np.where(self._learned.reshape(self.shape), given, 0)
        self.radius = validation.frozen(given.astype(np.float64))
        validation.refuse(~(self.radius >= 0), self.radius, "radius", "a number of at least 0")
        self._given_radius = given.flatten()

    def keep_step(self, step: int, rows: slice) -> None:
        self._adopt(self.rows.stage(step), self._given_radius[rows].reshape(self._pairs), False)

    @cached_property
    def estimate(self) -> Table:
        """The centres of the balls, dense or sparse as they were given."""
        return self.rows.table()


def pulled_in(
    x: FloatArray, estimate: FloatArray, distance: FloatArray, radius: FloatArray
) -> FloatArray:
    """Rows at this distance from the estimate, in some norm, mixed with it to lie in the ball."""
    kept = np.divide(radius, distance, out=np.ones_like(distance), where=distance > radius)
    return kept * x + (1 - kept) * estimate
