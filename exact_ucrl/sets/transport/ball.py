"""Transport balls: for each row, the distributions to which a budget can move the estimate."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from exact_ucrl.compiled.arrays import BoolArray, FloatArray, IntArray
from exact_ucrl.compiled.kernels import padded
from exact_ucrl.core import validation
from exact_ucrl.core.errors import InputError
from exact_ucrl.sets.ball import Ball
from exact_ucrl.sets.exact import ExactAnswer, ExactValues
from exact_ucrl.sets.transport import greedy
from exact_ucrl.sets.transport.exact import solve_transport

_DENSE_ENTRIES = 2**22  # the optima of sparse rows are found this many entries at a time


class WassersteinSet(Ball):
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
        self, estimate: Any, radius: Any, costs: Any, available: Any = None, known: Any = None
    ) -> None:
        super().__init__(estimate, radius, available, known)
        self._set_costs(costs)

    def _set_costs(self, costs: Any) -> None:
        validation.require_memory(64 * self.states**2, f"costs between {self.states:,} states")
        given = validation.numeric(costs, "costs")
        table = validation.shaped(validation.finite(given, "costs"), (self.states,) * 2, "costs")
        validation.refuse(table < 0, table, "costs", "a number of at least 0")
        validation.refuse(np.diag(table.diagonal() != 0), table, "costs", "0, the cost of staying")
        if (table[table > 0] < 1e-100 * table.max()).any():
            raise InputError("the largest cost is over 1e100 times the least that is above 0")
        if not self._learned.all() and np.count_nonzero(table) < table.size - self.states:
            raise InputError("with known or missing rows, every move must cost more than 0")
        self.costs = validation.frozen(table)
        self._given_costs = given.copy() if given.dtype.kind in "Oiu" else table
        # In units of the cheapest move, a solver's error in cost is no larger an error in mass.
        self._most = float(table.max())
        self._unit = 2.0 ** np.frexp(table.min(initial=self._most, where=table > 0))[1]
        self._unit_costs = table / self._unit
        self._nearest = np.argsort(table, axis=1, kind="stable").astype(np.uint32)

    @cached_property
    def _budget(self) -> FloatArray:
        """The radii in the unit of `_unit_costs`, and no more than pays for any plan."""
        budget = np.zeros(padded(self.count))
        budget[: self.count] = np.minimum(self.radius.ravel(), 2 * self._most) / self._unit
        return budget

    def holds(self, model: Any, tolerance: float) -> BoolArray:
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

    def kernel(self) -> Any:
        rows, moves = self.rows.laid_out(), greedy.new_moves(self._unit_costs, self._nearest)
        if not self.sparse:
            return greedy.DenseTransport(rows.blocks, rows.scale, self._budget, moves)
        stored = rows.starts, rows.successors, rows.weights, rows.scale
        return greedy.SparseTransport(
            *stored, self._budget, moves, np.zeros(rows.entries, np.int64)
        )

    def maximisers(self, values: FloatArray) -> Any:
        from scipy import sparse

        moves, parts = greedy.new_moves(self._unit_costs, self._nearest), []
        chunks = -(-self.count * self.states // _DENSE_ENTRIES)
        for rows in np.array_split(np.arange(self.count), chunks):
            optima = np.zeros((len(rows), self.states))
            greedy.transport_rows(moves, values, self.rows.take(rows), self._budget[rows], optima)
            parts.append(sparse.csr_array(optima) if self.sparse else optima)
        return sparse.vstack(parts, format="csr") if self.sparse else np.concatenate(parts)

    def _exact_costs(self) -> NDArray[np.object_]:
        return validation.rationals(self._given_costs)

    @cached_property
    def _whole_costs(self) -> tuple[list[list[int]], int]:
        whole, unit = validation.over_one_denominator(self._exact_costs().ravel())
        return np.array(whole, dtype=object).reshape(self.costs.shape).tolist(), unit

    def solve_exactly(self, row: int, values: ExactValues) -> ExactAnswer:
        costs, unit = self._whole_costs
        radius = validation.rational(min(self._given_radius.item(row), 2 * self._most))
        return solve_transport(self.rows.exact(row), costs, radius * unit, values)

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


class WeightedL1Set(WassersteinSet):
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
        self, estimate: Any, radius: Any, weights: Any, available: Any = None, known: Any = None
    ) -> None:
        self._given_weights = validation.numeric(weights, "weights").copy()
        super().__init__(estimate, radius, None, available, known)

    def _set_costs(self, costs: None) -> None:
        validation.require_memory(64 * self.states**2, f"costs between {self.states:,} states")
        weights = validation.finite(self._given_weights, "weights")
        self.weights = validation.frozen(validation.shaped(weights, (self.states,), "weights"))
        validation.refuse(weights <= 0, weights, "weights", "a number above 0")
        super()._set_costs(_pairwise_sums(weights))

    def _exact_costs(self) -> NDArray[np.object_]:
        return _pairwise_sums(validation.rationals(self._given_weights))

    def holds(self, model: Any, tolerance: float) -> BoolArray:
        distance = np.ravel(abs(model - self.rows.probabilities()) @ self.weights)
        return distance <= self.radius.ravel() + tolerance * self.weights.max()

    def _lp_kernel(self, solver: str) -> None:
        """The common one: these constraints need no plan."""

    def parameters(self, rows: IntArray) -> tuple[FloatArray, ...]:
        return self.rows.take(rows), self._budget[rows, None], self.weights[:, None] / self._unit

    def constraints(self, x: Any, mass: Any, *parameters: Any) -> list[Any]:
        import cvxpy as cp

        estimate, budget, weights = parameters
        change, size = x - cp.multiply(mass, estimate), cp.Variable(x.shape)
        return [change <= size, -change <= size, size @ weights <= cp.multiply(mass, budget)]

    def repair(self, rows: IntArray, x: FloatArray) -> FloatArray:
        estimate, budget, weights = self.parameters(rows)
        spent = np.abs(x - estimate) @ weights
        kept = np.divide(budget, spent, out=np.ones_like(spent), where=spent > budget)
        return kept * x + (1 - kept) * estimate


def _pairwise_sums(weights: NDArray[Any]) -> NDArray[Any]:
    costs = weights[:, None] + weights
    np.fill_diagonal(costs, 0)
    return costs
