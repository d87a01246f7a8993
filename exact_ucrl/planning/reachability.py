"""The chance of meeting a goal within a horizon."""

import numpy as np
from numpy.typing import ArrayLike

from exact_ucrl.compiled.arrays import BoolArray
from exact_ucrl.core import validation
from exact_ucrl.core.errors import InputError
from exact_ucrl.models.mdp import MDP
from exact_ucrl.planning.extended import ExtendedPlan, plan_over_set
from exact_ucrl.planning.recursion import checked_terminal_values, model_rewards
from exact_ucrl.sets.base import ConfidenceSet, require_set
from exact_ucrl.sets.l1.ball import L1Set


def reachability(
    confidence: ConfidenceSet | MDP,
    goal: ArrayLike,
    horizon: int,
    sense: str = "max",
    method: str = "greedy",
    solver: str | None = None,
) -> ExtendedPlan:
    """The plan whose values are the greatest chances to meet a goal state within the horizon.

    `values[h, s]` is the chance that one of the states at steps h to H is a goal, starting from s.
    So it is 1 at a goal, wherever that state leads. The model may change at every step.

    Parameters
    ----------
    confidence
        A set with a row for each pair, a staged set with `horizon` steps, or a known `MDP`.
    goal
        The number of a state, several such numbers, or a boolean for each state.
    horizon
        The number of steps.
    sense
        With "min" the model is chosen against the policy, which still seeks the goal.
    method, solver
        How each step is solved, as in `optimistic_step`.

    Examples
    --------
    >>> import exact_ucrl as eu
    >>> coin = eu.IntervalSet([[[0.25, 0.5]], [[1, 0]]], [[[0.5, 0.75]], [[1, 0]]])
    >>> [float(eu.reachability(coin, [1], 2, sense).values[0, 0]) for sense in ("min", "max")]
    [0.75, 0.9375]
    """
    if isinstance(confidence, MDP):
        confidence = L1Set(confidence.transitions, 0, confidence.available)
    require_set(confidence)
    exact, horizon = method == "exact", validation.whole(horizon, "horizon")
    is_goal = _goal_states(goal, confidence.states).astype(np.int64)
    # A goal pays more than the cap of 1, so it is worth exactly 1 whatever follows it.
    paid = np.broadcast_to(2 * is_goal[:, None], confidence.available.shape)
    rewards = model_rewards(confidence, paid, exact, horizon)
    terminal = checked_terminal_values(is_goal, confidence.states, exact)
    caps = np.full(horizon, validation.rational(1) if exact else 1.0)
    return plan_over_set(confidence, rewards, horizon, method, sense, solver, terminal, caps)


def _goal_states(goal: ArrayLike, states: int) -> BoolArray:
    given = validation.numeric(sorted(goal) if isinstance(goal, set | frozenset) else goal, "goal")
    if given.dtype.kind == "b":
        return validation.shaped(given, (states,), "goal")
    if given.ndim > 1:
        raise InputError(f"goal has shape {given.shape}, not that of a list of states")
    numbers = validation.finite(given, "goal").ravel()
    wrong = (numbers != np.floor(numbers)) | (numbers < 0) | (numbers >= states)
    validation.refuse(wrong, given.ravel(), "goal", f"a state from 0 to {states - 1}")
    if len(numbers) == states > 2 and numbers.max() <= 1:
        raise InputError(
            "goal has a 0 or a 1 for each state, which could be a mask or a list of states; "
            "give booleans, or each state once"
        )
    return np.isin(np.arange(states), numbers)
