"""The lecture's confidence set: for each row, the distributions p with ‖p − p̂‖₁ ≤ β."""

from fractions import Fraction
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from exact_ucrl.compiled.arrays import CSR, BoolArray, FloatArray, IntArray, Table
from exact_ucrl.compiled.kernels import padded
from exact_ucrl.core import validation
from exact_ucrl.core.csr import listing
from exact_ucrl.core.errors import InputError
from exact_ucrl.core.rows import Rows, as_matrix, as_table, in_blocks, store_rows
from exact_ucrl.core.validation import FLOAT
from exact_ucrl.sets import exact
from exact_ucrl.sets.base import Ball, Radius, pulled_in
from exact_ucrl.sets.exact import ExactAnswer, ExactValues
from exact_ucrl.sets.exact_rows import ExactRows, ball_rows
from exact_ucrl.sets.l1 import greedy
from exact_ucrl.sets.l1.support import above_zero, around, possible_transitions, start_on_support
from exact_ucrl.sets.widths import visited_radius

_THIN = 0.05  # a support with less than this share of all entries is read faster as sparse rows


class L1Set(Ball):
    """L1 balls around an estimate: the lecture's set, from counts with the radius `l1_radius`.

    Parameters
    ----------
    estimate
        One row p̂[s'], or many: an array [..., s'], a scipy.sparse matrix with row s·A + a, or a
        list of such matrices, one for each step. Fractions are kept for the exact method.
    radius
        The full L1 distance. It broadcasts over the rows, and 2 or more is the whole simplex.
    available, known
        For a whole model, the actions that exist and the rows whose radius is 0, by [s, a].
    support
        A table like the estimate that is above 0 where a transition is possible, or True for the
        estimate's own support. The set then holds no distribution with mass elsewhere.

    Examples
    --------
    >>> import exact_ucrl as eu
    >>> eu.optimistic_step(eu.L1Set([0.5, 0.5, 0], 0.5), [0, 1, 9]).value
    2.75
    >>> eu.optimistic_step(eu.L1Set([0.5, 0.5, 0], 0.5, support=True), [0, 1, 9]).value
    0.75
    """

    _radius_from_visits = staticmethod(visited_radius)
    _support: CSR = None
    _row: FloatArray | None = None  # a single row as it was given

    def __init__(
        self,
        estimate: Table,
        radius: ArrayLike,
        available: ArrayLike | None = None,
        known: ArrayLike | None = None,
        *,
        support: Table = None,
    ) -> None:
        is_row = type(estimate) is np.ndarray and estimate.ndim == 1 and estimate.dtype == FLOAT
        is_plain = available is None and known is None and support is None and type(self) is L1Set
        if is_row and is_plain and isinstance(radius, float):
            row = estimate.copy()
            if greedy.is_ball(row, radius):
                # To lay one row out for a kernel takes longer than its step, so `rows` waits.
                self._row, self.shape, self.count = row, (), 1
                self.states = self.entries = len(row)
                self.radius = self._given_radius = validation.frozen(np.array(radius))
                return
        super().__init__(estimate, radius, available, known)
        if support is True:
            self._support = above_zero(self.rows.weights())
        elif support is not None:
            allowed = possible_transitions(support, self.rows)
            self._support = around(self.rows, allowed, self._learned, "estimate")

    @classmethod
    def from_counts(
        cls,
        counts: Table,
        delta: float = 0.05,
        available: ArrayLike | None = None,
        known: ArrayLike | None = None,
        scale: float = 1.0,
        support: Table = None,
        *,
        radius: Radius | None = None,
    ) -> Self:
        """The estimate N(s, a, s')/N(s, a) and the lecture's radius, times `scale`.

        An unvisited pair is the whole simplex around a self-loop. A known row is a self-loop.

        Parameters
        ----------
        counts
            N[s, a, s'] or N[h, s, a, s'], dense or sparse like an estimate.
        delta
            The probability that some true row ever leaves its set.
        available, known
            As for the class.
        scale
            A factor on the radius. Below 1 it gives up the guarantee.
        support
            The possible transitions. Their number in a row then stands for S in the term S·log 2,
            and an unvisited pair is every distribution on them.
        radius
            A function from a flat array of visits, each at least 1, to radii of your own.
        """
        self = cls.__new__(cls)
        sample = self._observe(counts, delta, available, known, scale)
        if support is None:
            self._adopt_sample(sample, sample.rows.states, radius)
            return self
        if support is True:
            raise InputError(
                "support must say which transitions are possible: counts cannot rule one out"
            )
        allowed = possible_transitions(support, sample.rows)
        rows = start_on_support(sample.rows, allowed, (sample.visits == 0) & self._learned)
        sizes = np.maximum(np.diff(allowed.indptr), 1)
        self._adopt_sample(sample._replace(rows=rows), sizes, radius)
        self._support = around(rows, allowed, self._learned, "counts")
        return self

    @cached_property
    def rows(self) -> Rows:  # type: ignore[override]
        return store_rows(self._row, "estimate")

    @cached_property
    def _movable(self) -> FloatArray:
        """The mass min(β, 2)/2 that each row may move."""
        movable = np.zeros(padded(self.count))
        movable[: self.count] = np.minimum(self.radius.ravel(), 2) / 2
        return movable

    def keep_step(self, step: int, rows: slice) -> None:
        super().keep_step(step, rows)
        if self._support is not None:
            self._support = self._support[rows]

    @cached_property
    def support(self) -> Table:
        """True where a transition is possible, in the form of the estimate. None if all are."""
        if self._support is None:
            return None
        table = self.rows.as_given(self._support.copy() if self.sparse else self._support.toarray())
        return table if self.sparse else validation.frozen(table)

    def exact_radius(self, row: int) -> Fraction:
        """A row's radius as the rational that was given, capped at 2."""
        return validation.rational(min(self._given_radius.item(row), 2))

    def distance(self, model: Table) -> FloatArray:
        """‖p − p̂‖₁ of each row of a dense or sparse model, as a flat array."""
        matrix, estimate = as_matrix(as_table(model, "model")), self.rows.probabilities()
        return np.asarray(abs(matrix - estimate).sum(axis=1)).ravel()

    def holds(self, model: CSR, tolerance: float) -> BoolArray:
        inside = self.distance(model) <= self.radius.ravel() + tolerance
        if self._support is not None:
            inside &= abs(model - model.multiply(self._support)).sum(axis=1) <= tolerance
        return inside

    @cached_property
    def _kernel_rows(self) -> Rows:
        if self.sparse or self._support is None or self._support.nnz > _THIN * self.entries:
            return self.rows
        return store_rows(type(self._support)(self.rows.weights()), "estimate", counts=True)

    @cached_property
    def _support_blocks(self) -> FloatArray:
        return in_blocks(self._support.toarray())

    def kernel(self) -> Any:
        rows, support = self._kernel_rows.expectation(), self._support
        if self._kernel_rows.sparse:
            own = rows.starts, rows.successors.copy(), rows.weights.copy(), rows.scale
            balls = greedy.SparseGreedy(*own, self._movable, np.zeros(1))
            return balls if support is None else greedy.SparseSupported(balls, *listing(support))
        order = np.arange(self.states, dtype=np.uint32)
        dense = greedy.DenseGreedy(rows.blocks, rows.scale, self._movable, order)
        return dense if support is None else greedy.DenseSupported(dense, self._support_blocks)

    def maximisers(self, values: FloatArray) -> Table:
        rows, best = self.rows.probabilities(), np.full(self.count, values.argmax())
        if self._support is not None:
            descending = np.argsort(-values, kind="stable")
            ranks = descending.argsort()[self._support.indices]
            best = descending[np.minimum.reduceat(ranks, self._support.indptr[:-1])]
        if not self.sparse:
            greedy.drain_dense(rows, self._movable, np.argsort(-values, kind="stable"), best)
            return rows
        # Give the best state an entry at the head of every row, where it also wins ties.
        starts = rows.indptr + np.arange(self.count + 1)
        successors = np.insert(rows.indices, rows.indptr[:-1], best)
        weights = np.insert(rows.data, rows.indptr[:-1], 0)
        order = np.arange(len(weights), dtype=np.uint32)
        greedy.drain_sparse(starts, weights, self._movable, values[successors], order)
        rows = type(rows)((weights, successors, starts), shape=rows.shape)
        rows.sum_duplicates()
        rows.eliminate_zeros()
        return rows

    def _step_alone(self, values: Any, sign: int) -> tuple[float, FloatArray] | None:
        if self._row is None:
            return None
        return greedy.step_alone(self._row, self.radius.item(), values, sign)

    def solve_exactly(self, row: int, values: ExactValues) -> ExactAnswer:
        if self._support is not None:
            allowed = self._support.indices[slice(*self._support.indptr[row : row + 2])].tolist()
            values = values._replace(best=max(allowed, key=values.numerators.__getitem__))
        return exact.solve_l1(self.rows.exact(row), self.exact_radius(row), values)

    @cached_property
    def _exact_rows(self) -> ExactRows | None:
        if type(self).solve_exactly is not L1Set.solve_exactly:
            return None
        return ball_rows(self.rows, list(map(self.exact_radius, range(self.count))), self._support)

    def parameters(self, rows: IntArray) -> tuple[FloatArray, ...]:
        ball = self.rows.take(rows), 2 * self._movable[rows, None]
        return ball if self._support is None else (*ball, 1.0 * self._support[rows].toarray())

    def constraints(self, x: Any, mass: Any, *parameters: Any) -> list[Any]:
        """‖p − p̂‖₁ ≤ β for each row."""
        import cvxpy as cp

        estimate, radius, *support = parameters
        distance = cp.norm(x - cp.multiply(mass, estimate), 1, axis=1, keepdims=True)
        on_support = [x <= cp.multiply(mass, allowed) for allowed in support]
        return [*on_support, distance <= cp.multiply(mass, radius)]

    def repair(self, rows: IntArray, x: FloatArray) -> FloatArray:
        estimate, radius, *support = self.parameters(rows)
        for allowed in support:
            x = x * allowed / (x * allowed).sum(axis=1, keepdims=True)
        return pulled_in(x, estimate, np.abs(x - estimate).sum(axis=1, keepdims=True), radius)

    def lp_bound(self, rows: IntArray, values: FloatArray, duals: list[Any]) -> FloatArray:
        """`dual_bound`, with the best value on a row's support in place of max v."""
        estimate, _, *support = self.parameters(rows)
        top = (support[0] * values).max(axis=1) if support else values.max()
        movable = self._movable[rows]
        price = np.clip(2 * np.ravel(duals[-1]), 0, top)  # a unit of mass moves a distance of 2
        return dual_bound(estimate, movable, values, top - price) - movable * (values.max() - top)


def dual_bound(
    estimate: Table, movable: FloatArray, values: FloatArray, t: FloatArray
) -> FloatArray:
    """Σ p̂ᵢ·max(vᵢ, t) + (β/2)(max v − t) for each row: above its maximum, for any t ≤ max v."""
    if isinstance(estimate, np.ndarray):
        kept = np.einsum("ij,ij->i", estimate, np.maximum(values, t[:, None]))
    else:
        raised = np.maximum(values[estimate.indices], np.repeat(t, np.diff(estimate.indptr)))
        kept = np.add.reduceat(estimate.data * raised, estimate.indptr[:-1])
    return kept + movable * (values.max() - t)
