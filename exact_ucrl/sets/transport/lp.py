"""The linear programs of a transport ball, in which plan[i, j] is the mass sent from i to j."""

from typing import Any

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from exact_ucrl.compiled.arrays import FloatArray, IntArray
from exact_ucrl.core import validation
from exact_ucrl.core.errors import SolverError
from exact_ucrl.sets.base import ConfidenceSet
from exact_ucrl.sets.lp import LPKernel, solve

_BLOCK_ENTRIES = 2000


def transport_constraints(
    x: Any, mass: Any, estimate: Any, budget: Any, costs: ArrayLike
) -> list[Any]:
    """Row k of x is where a plan within budget[k] takes estimate[k]. `costs` is flat."""
    rows, states = x.shape
    validation.require_memory(2000 * rows * states**2, "an LP over transport plans")
    plan = cp.Variable((rows, states**2), name="plan", nonneg=True)
    each, all_states = sparse.eye_array(states), np.ones((states, 1))
    return [
        plan @ sparse.kron(each, all_states) == cp.multiply(mass, estimate),
        plan @ sparse.kron(all_states, each) == x,
        plan @ costs <= cp.multiply(mass, budget),
    ]


def distance_to_ball(p: FloatArray, estimate: FloatArray, budget: float, costs: ArrayLike) -> float:
    """The L1 distance from p to the ball."""
    x, one = cp.Variable((1, len(p))), np.ones((1, 1))
    inside = transport_constraints(x, one, estimate[None], budget * one, costs)
    problem = cp.Problem(cp.Minimize(cp.norm1(x[0] - p)), inside)
    if not (solve(problem, "HIGHS") or solve(problem, "CLARABEL")):
        raise SolverError("the distance to a transport ball could not be found")
    return float(problem.value)


class TransportKernel(LPKernel):
    """Only its plan shows that a distribution is in the ball, so the plan is what is repaired."""

    def __init__(self, confidence: ConfidenceSet, solver: str) -> None:
        super().__init__(confidence, solver)
        self.block = min(self.block, max(1, _BLOCK_ENTRIES // confidence.states**2))

    def _inside(self, problem: cp.Problem, rows: IntArray) -> FloatArray:
        estimate, budget, costs = self.confidence.parameters(rows)
        plan = np.maximum(problem.var_dict["plan"].value, 0).reshape(*estimate.shape, -1)
        plan += 1e-300 * np.eye(estimate.shape[1])  # a source that sends nothing stays
        plan *= (estimate / plan.sum(axis=2))[:, :, None]
        # Moves that cost nothing are kept whole, and the others cut to the budget.
        cost, paid = plan.reshape(len(rows), -1) @ costs, costs.reshape(plan.shape[1:]) > 0
        kept = np.divide(budget, cost, out=np.ones_like(cost), where=cost > budget)
        undone = plan * paid * (1 - kept[:, :, None])
        return (plan - undone).sum(axis=1) + undone.sum(axis=2)
