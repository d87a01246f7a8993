"""Discounted value iteration over a confidence set, with bounds on its error.

For any values v and their change d = Tv − v, in every state,

    Tv + γ/(1 − γ)·min d  ≤  v*  ≤  Tv + γ/(1 − γ)·max d,

and the policy that attains Tv is worth at least the left side.
"""

import numbers
from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from exact_ucrl.compiled.arrays import IntArray
from exact_ucrl.core import validation
from exact_ucrl.core.errors import InputError, SolverError
from exact_ucrl.planning import penalties
from exact_ucrl.planning.backups import EPSILON
from exact_ucrl.planning.recursion import model_rewards
from exact_ucrl.planning.settle import Residual, ValueIteration, exact_residual, start_iteration
from exact_ucrl.planning.summary import outward, state_table
from exact_ucrl.sets.base import ConfidenceSet

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class DiscountedPlan:
    """Optimal discounted values, with a bound on their error that allows for rounding.

    Attributes
    ----------
    values : ndarray of shape (S,)
        Within `error` of the optimal values.
    q : ndarray of shape (S, A)
        Within `error` of the optimal action values, and −inf for a missing action. An entry far
        below the values, as for a huge penalty, also has its own rounding, of 1e-15 of its size.
    policy : ndarray of shape (S,)
        An action for each state. It is worth at least `lower`: in the best model of the set, or
        with ``sense="min"`` in every model.
    error : float or Fraction
        One bound for all states.
    sweeps : int
        The number of backups that were made.
    """

    values: NDArray[Any]
    q: NDArray[Any]
    policy: IntArray
    error: float | Fraction
    sweeps: int

    @property
    def lower(self) -> NDArray[Any]:
        """`values` − `error`."""
        return self.values - self.error

    @property
    def upper(self) -> NDArray[Any]:
        """`values` + `error`."""
        return self.values + self.error

    def to_frame(self) -> "pd.DataFrame":
        """One row for each state, with its `value`, `lower`, `upper` and `action`."""
        import pandas as pd

        columns = {"value": self.values, "lower": self.lower, "upper": self.upper}
        return pd.DataFrame({**columns, "action": self.policy}).rename_axis("state")

    def __repr__(self) -> str:
        states, actions = self.q.shape
        return f"DiscountedPlan(states={states}, actions={actions}, error={_shown(self.error)})"

    def __str__(self) -> str:
        return (
            f"Discounted values, within {_shown(self.error)} of the optimum before they were "
            f"rounded for this table.\n{state_table('value', self.values, self.policy)}"
        )


def _shown(error: float | Fraction) -> str:
    return outward(error, upwards=True, digits=2)


def discounted_value_iteration(
    confidence: ConfidenceSet,
    rewards: ArrayLike,
    discount: float | Fraction,
    gap: float = 1e-9,
    method: str = "greedy",
    sense: str = "max",
    solver: str | None = None,
    time_limit: float | None = 30.0,
) -> DiscountedPlan:
    """The fixed point of v(s) = max_a r(s, a) + γ·max of p·v over the set of (s, a).

    Parameters
    ----------
    confidence : ConfidenceSet
        A set with one row for each state and action. It must not be staged. For a known model,
        pass ``L1Set(mdp.transitions, 0, mdp.available)``.
    rewards : array_like of shape (S, A)
        The reward of each pair.
    discount : float or Fraction
        γ, from 0 up to, but not, 1.
    gap : float
        The error is at most `gap`/(1 − γ) times the span of the states' best rewards, unless the
        error of the step keeps it larger.
    method : {"greedy", "lp", "exact"}
        How a backup is computed. "exact" makes the last one in Fractions, and returns Fractions.
    sense : {"max", "min"}
        With "min", the model is chosen against the policy, as in a robust MDP.
    solver : str, optional
        The solver of ``method="lp"``, as in `optimistic_step`.
    time_limit : float or None
        In seconds. None is no limit.

    Returns
    -------
    DiscountedPlan

    Raises
    ------
    SolverError
        If the error is still too large at the time limit. The message gives it.

    Examples
    --------
    >>> import exact_ucrl as eu
    >>> stay = eu.L1Set([[1, 0], [0, 1]], 0)
    >>> eu.discounted_value_iteration(stay, [[1], [3]], 0.5).values.round(6).tolist()
    [2.0, 6.0]
    """
    if not (isinstance(discount, numbers.Real) and 0 <= discount < 1):
        raise InputError(f"discount is {discount}, not a number from 0 up to, but not, 1")
    if float(discount) == 1:
        raise InputError(f"discount is {discount}, which is too close to 1 for a float to differ")
    gamma = discount if isinstance(discount, float) else validation.rational(discount)

    def solve(table: ArrayLike) -> DiscountedPlan:
        run = start_iteration(confidence, table, float(gamma), method, sense, solver)
        if not run.settle(gap, time_limit):
            raise SolverError(
                f"the discounted values did not settle in {time_limit} s (time_limit): "
                f"after {run.sweeps:,} sweeps, their error is at most "
                f"{_shown(_in_floats(run, gamma).error)}"
            )
        if method != "exact":
            return _in_floats(run, gamma)
        exact = Fraction(gamma)
        residual = exact_residual(confidence, table, exact, sense, run.space.values)
        return _plan(residual, exact, 1 - exact, 0, run.sweeps)

    plan, stopping = solve(rewards), 1 - (Fraction(gamma) if method == "exact" else gamma)
    if (least := float(plan.values.min())) > -penalties.DEPTH:
        return plan
    table, sweeps = model_rewards(confidence, rewards, exact=method == "exact"), [plan.sweeps]

    def with_floor(floor: float) -> tuple[NDArray[Any], float | Fraction]:
        milder = solve(np.maximum(table, floor))
        sweeps.append(milder.sweeps)
        return milder.q, milder.error

    paid = table[confidence.available].astype(np.float64)
    floors = penalties.floors(paid, 1 / float(stopping), least)
    q, _ = penalties.restore_digits(plan.q, plan.error, with_floor, floors)
    return plan if q is plan.q else _moved_to(q, plan, stopping, sum(sweeps))


def _moved_to(
    q: NDArray[Any], plan: DiscountedPlan, stopping: float | Fraction, sweeps: int
) -> DiscountedPlan:
    """The plan of a nearby q. Its bound is that of `plan`, widened by all that is changed."""
    policy, pairs = q.argmax(axis=1), q != plan.q
    moved = max([0, *abs(q[pairs] - plan.q[pairs])])
    changed = np.flatnonzero(policy != plan.policy)
    before, after = plan.q[changed, plan.policy[changed]], plan.q[changed, policy[changed]]
    lost_a_step = max([0, *(before - after + abs(before) / 2**50)])
    error = plan.error + moved + lost_a_step / stopping
    return DiscountedPlan(q.max(axis=1), q, policy, error, sweeps)


def _in_floats(run: ValueIteration, discount: float | Fraction) -> DiscountedPlan:
    stopping = float(1 - discount)  # 1 − float(γ) would lose most digits of a Fraction near 1
    residual = run.residual()
    # Tv has the step's error once more, and the sum of the later steps is rounded.
    a_step = abs(run.shift) + max(-residual.lower, residual.upper)
    rounding = 2 * run.error + 8 * EPSILON * a_step / stopping
    return _plan(residual, float(discount), stopping, rounding, run.sweeps)


def _plan(
    residual: Residual,
    discount: float | Fraction,
    stopping: float | Fraction,
    rounding: float,
    sweeps: int,
) -> DiscountedPlan:
    lower, upper, shift, space = residual
    later = (shift + discount * (lower + upper) / 2) / stopping
    error = discount * (upper - lower) / 2 / stopping + rounding
    return DiscountedPlan(space.improved + later, space.q + later, space.policy, error, sweeps)
