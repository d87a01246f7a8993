"""What sets share that have an estimate and a radius for each row, and how counts make one."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from exact_ucrl.compiled.arrays import FloatArray, Table
from exact_ucrl.core import validation
from exact_ucrl.core.errors import InputError
from exact_ucrl.core.rows import RepeatedRows, Rows, as_table, is_staged, store_rows, visits
from exact_ucrl.sets.base import ConfidenceSet

Radius = Callable[[FloatArray], Any]


class Sample(NamedTuple):
    """Checked counts. A row that is unvisited, known or missing is a self-loop with no visits."""

    rows: Rows
    visits: FloatArray  # flat
    delta: float
    scale: float


def observe(
    confidence: ConfidenceSet,
    counts: Table,
    delta: float,
    available: ArrayLike | None,
    known: ArrayLike | None,
    scale: float,
) -> Sample:
    """Check the arguments of a `from_counts`, and set the new set's marks and `visits`."""
    table = as_table(counts, "counts")
    delta = validation.failure_probability(delta)
    scale = validation.radius_scale(scale)
    rows = np.prod(table.shape[:-1], dtype=float)
    validation.require_memory(64 * rows, f"{table.shape[-1]:,} states")
    confidence._mark(table, "counts", available, known)
    seen = visits(table) * confidence._learned
    shape = table.shape[:-1] if is_staged(table) else confidence.available.shape
    confidence.visits = validation.frozen(seen.reshape(shape))
    return Sample(store_rows(table, "counts", seen == 0, counts=True), seen, delta, scale)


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
        sample = observe(self, counts, delta, available, known, scale)
        self._adopt_sample(sample, sample.rows.states, radius)
        return self

    def _adopt_sample(self, sample: Sample, successors: Any, radius: Radius | None) -> None:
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
    def estimate(self) -> Any:
        """The centres of the balls, dense or sparse as they were given."""
        return self.rows.table()


def pulled_in(
    x: FloatArray, estimate: FloatArray, distance: FloatArray, radius: FloatArray
) -> FloatArray:
    """Rows at this distance from the estimate, in some norm, mixed with it to lie in the ball."""
    kept = np.divide(radius, distance, out=np.ones_like(distance), where=distance > radius)
    return kept * x + (1 - kept) * estimate
