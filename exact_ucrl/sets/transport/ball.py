"""Transport balls: for each row, the distributions to which a budget can move the estimate."""

from abc import abstractmethod
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from exact_ucrl.compiled.arrays import CSR, BoolArray, FloatArray, IntArray, Table
from exact_ucrl.compiled.kernels import callable_from_python, padded
from exact_ucrl.core import validation
from exact_ucrl.core.errors import InputError
from exact_ucrl.sets.base import Ball, pulled_in
from exact_ucrl.sets.exact import ExactAnswer, ExactValues
from exact_ucrl.sets.transport import greedy
from exact_ucrl.sets.transport.exact import solve_transport
from exact_ucrl.sets.transport.moves import Costs, Stops, TableCosts, WeightCosts, new_stops


class _TransportBall(Ball):
    """The greedy and the exact step, for costs in either form."""

    _whole_costs: tuple[list[Any], int]  # whole numerators, and their denominator

    def _set_unit(self, least: float, most: float) -> None:
        """In units of the cheapest move, a solver's error in cost is no larger an error in mass."""
        if least < 1e-100 * most:
            raise InputError("the largest cost is over 1e100 times the least that is above 0")
        self._most, self._unit = most, 2.0 ** np.frexp(least)[1]

    @cached_property
    def _budget(self) -> FloatArray:
        """The radii in that unit, and no more than pays for any plan."""
        budget = np.zeros(padded(self.count))
        budget[: self.count] = np.minimum(self.radius.ravel(), 2 * self._most) / self._unit
        return budget

    @abstractmethod
    def _new_moves(self) -> tuple[Costs, Stops]:
        """The costs in that unit, and room for their stops."""

    @abstractmethod
    def _whole_costs_from(self, source: int) -> list[int]:
        """The numerators of the costs from one state to all."""

    def kernel(self) -> Any:
        rows = self.rows.expectation()
        common = rows.scale, self._budget, *self._new_moves()
        if not self.sparse:
            return greedy.DenseTransport(rows.blocks, *common)
        reached = np.zeros(self.entries, np.int64)
        return greedy.SparseTransport(rows.starts, rows.successors, rows.weights, *common, reached)

    def maximisers(self, values: FloatArray) -> Table:
        kernel = self.kernel()
        callable_from_python(kernel, self.entries).prepare(values)
        if not self.sparse:
            rows = self.rows.dense()
            greedy.move_dense(kernel, values, rows, np.empty(len(kernel.stops.state)))
            return rows
        from scipy import sparse

        starts = kernel.starts + np.arange(self.count + 1)
        states, chances = np.empty(starts[-1], np.int64), np.empty(starts[-1])
        greedy.move_sparse(kernel, values, states, chances)
        optima = sparse.csr_array((chances, states, starts), shape=(self.count, self.states))
        optima.sum_duplicates()
        optima.eliminate_zeros()
        return optima

    def solve_exactly(self, row: int, values: ExactValues) -> ExactAnswer:
        weights = self.rows.exact(row)
        costs = {source: self._whole_costs_from(source) for source in weights}
        radius = validation.rational(min(self._given_radius.item(row), 2 * self._most))
        return solve_transport(weights, costs, radius * self._whole_costs[1], values)


class WassersteinSet(_TransportBall):
    """Wasserstein-1 balls: moving one unit of mass from s to s' takes costs[s, s'] of the radius.

    Parameters
    ----------
    estimate, available, known
        As for `L1Set`.
    radius
        The budget. It broadcasts over the rows.
    costs
        An (S, S) array of finite costs, none negative and 0 on the diagonal, that all rows share.
        It need not be symmetric. Off the diagonal, a cost of 0 is a move that any radius allows.

    Examples
    --------
    >>> import exact_ucrl as eu
    >>> line = [[0, 1, 2], [1, 0, 1], [2, 1, 0]]
    >>> eu.optimistic_step(eu.WassersteinSet([1, 0, 0], 0.5, line), [0, 3, 4]).distribution.tolist()
    [0.5, 0.5, 0.0]
    """

    def __init__(
        self,
        estimate: Table,
        radius: ArrayLike,
        costs: ArrayLike,
        available: ArrayLike | None = None,
        known: ArrayLike | None = None,
    ) -> None:
        super().__init__(estimate, radius, available, known)
        validation.require_memory(64 * self.states**2, f"costs between {self.states:,} states")
        given = validation.numeric(costs, "costs")
        table = validation.shaped(validation.finite(given, "costs"), (self.states,) * 2, "costs")
        validation.refuse(table < 0, table, "costs", "a number of at least 0")
        validation.refuse(np.diag(table.diagonal() != 0), table, "costs", "0, the cost of staying")
        self._set_unit(table.min(initial=table.max(), where=table > 0), float(table.max()))
        if not self._learned.all() and np.count_nonzero(table) < table.size - self.states:
            raise InputError("with known or missing rows, every move must cost more than 0")
        self.costs = validation.frozen(table)
        self._given_costs = given.copy() if given.dtype.kind in "Oiu" else table
        self._unit_costs = table / self._unit
        self._nearest = np.argsort(table, axis=1, kind="stable").astype(np.uint32)

    def _new_moves(self) -> tuple[Costs, Stops]:
        return TableCosts(self._unit_costs, self._nearest), new_stops(self.states**2)

    @cached_property
    def _whole_costs(self) -> tuple[list[int], int]:  # type: ignore[override]
        return validation.over_one_denominator(validation.rationals(self._given_costs).ravel())

    def _whole_costs_from(self, source: int) -> list[int]:
        return self._whole_costs[0][source * self.states : (source + 1) * self.states]

    def holds(self, model: CSR, tolerance: float) -> BoolArray:
        """By one LP a row, so `tolerance` counts as at least 1e-9."""
        from exact_ucrl.sets.transport.lp import distance_to_ball

        inside = np.zeros(self.count, dtype=bool)
        for row in np.flatnonzero(np.abs(model).sum(axis=1) < 2):
            estimate, budget, costs = self.parameters(np.array([row]))
            distance = distance_to_ball(
                model[[row]].toarray()[0], estimate[0], budget.item(), costs
            )
            inside[row] = distance <= max(tolerance, self.lp_tolerance)
        return inside

    def _lp_kernel(self, solver: str) -> Any:
        from exact_ucrl.sets.transport.lp import TransportKernel  # which imports cvxpy

        return TransportKernel(self, solver)

    def parameters(self, rows: IntArray) -> tuple[FloatArray, ...]:
        return self.rows.take(rows), self._budget[rows, None], self._unit_costs.reshape(-1, 1)

    def constraints(self, x: Any, mass: Any, *parameters: Any) -> list[Any]:
        from exact_ucrl.sets.transport.lp import transport_constraints

        return transport_constraints(x, mass, *parameters)

    def lp_bound(self, rows: IntArray, values: FloatArray, duals: list[Any]) -> FloatArray:
        """λβ + Σ p̂ᵢ·maxⱼ(vⱼ − λdᵢⱼ), which bounds the maximum for any price λ ≥ 0."""
        prices = np.maximum(np.ravel(duals[-1]), 0)
        net = (values - prices[:, None, None] * self._unit_costs).max(axis=2)
        return prices * self._budget[rows] + (self.rows.take(rows) * net).sum(axis=1)


class WeightedL1Set(_TransportBall):
    """The distributions with Σ wᵢ·|pᵢ − p̂ᵢ| ≤ radius: a move from i to j costs wᵢ + wⱼ.

    Parameters
    ----------
    estimate, radius, available, known
        As for `L1Set`.
    weights
        A finite weight above 0 for each next state. All rows share them.

    Examples
    --------
    >>> import exact_ucrl as eu
    >>> eu.optimistic_step(eu.WeightedL1Set([1, 0], 1, weights=[1, 3]), [0, 1]).value
    0.25
    """

    def __init__(
        self,
        estimate: Table,
        radius: ArrayLike,
        weights: ArrayLike,
        available: ArrayLike | None = None,
        known: ArrayLike | None = None,
    ) -> None:
        super().__init__(estimate, radius, available, known)
        self._given_weights = validation.numeric(weights, "weights").copy()
        weights = validation.shaped(
            validation.finite(weights, "weights"), (self.states,), "weights"
        )
        validation.refuse(weights <= 0, weights, "weights", "a number above 0")
        self.weights = validation.frozen(weights)
        self._set_unit(2 * weights.min(), 2 * float(weights.max()))
        self._lightest = np.argsort(weights, kind="stable").astype(np.uint32)

    def _new_moves(self) -> tuple[Costs, Stops]:
        costs = WeightCosts(self.weights / self._unit, self._lightest, self._lightest.copy())
        return costs, new_stops(2 * self.states)

    @cached_property
    def _whole_costs(self) -> tuple[list[int], int]:  # type: ignore[override]
        return validation.over_one_denominator(validation.rationals(self._given_weights))

    def _whole_costs_from(self, source: int) -> list[int]:
        weights = self._whole_costs[0]
        costs = [weights[source] + weight for weight in weights]
        costs[source] = 0
        return costs

    def holds(self, model: CSR, tolerance: float) -> BoolArray:
        distance = np.ravel(abs(model - self.rows.probabilities()) @ self.weights)
        return distance <= self.radius.ravel() + tolerance * self.weights.max()

    def parameters(self, rows: IntArray) -> tuple[FloatArray, ...]:
        return self.rows.take(rows), self._budget[rows, None], self.weights[:, None] / self._unit

    def constraints(self, x: Any, mass: Any, *parameters: Any) -> list[Any]:
        import cvxpy as cp

        estimate, budget, weights = parameters
        change, size = x - cp.multiply(mass, estimate), cp.Variable(x.shape)
        return [change <= size, -change <= size, size @ weights <= cp.multiply(mass, budget)]

    def repair(self, rows: IntArray, x: FloatArray) -> FloatArray:
        estimate, budget, weights = self.parameters(rows)
        return pulled_in(x, estimate, np.abs(x - estimate) @ weights, budget)

    def lp_bound(self, rows: IntArray, values: FloatArray, duals: list[Any]) -> FloatArray:
        """λβ + Σ p̂ᵢ·max(vᵢ, maxⱼ(vⱼ − λwⱼ) − λwᵢ), which bounds the maximum for any λ ≥ 0."""
        prices = np.maximum(np.ravel(duals[-1]), 0)
        fees = prices[:, None] * self.weights / self._unit
        net = np.maximum(values, (values - fees).max(axis=1, keepdims=True) - fees)
        return prices * self._budget[rows] + (self.rows.take(rows) * net).sum(axis=1)
