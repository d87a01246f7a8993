"""The best long-run reward a step, over a confidence set or on a known model.

The iteration itself, which compiled agents call too, is `sweeps.iterate`.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from exact_ucrl.compiled.arrays import BoolArray, IntArray
from exact_ucrl.core.errors import InputError, SolverError
from exact_ucrl.models.mdp import MDP, require_mdp
from exact_ucrl.planning.backups import KnownBackup
from exact_ucrl.planning.settle import Residual, ValueIteration, exact_residual, start_iteration
from exact_ucrl.planning.summary import interval, outward, state_table
from exact_ucrl.sets.base import ConfidenceSet

if TYPE_CHECKING:
    import pandas as pd

_MOST_ROUNDS = 64  # of shrinking a set of states; a later look starts from better values


@dataclass(frozen=True, eq=False, repr=False)
class Gain:
    """A bracket on the optimal gain. It holds from every start state, and allows for rounding.

    Attributes
    ----------
    lower, upper : float or Fraction
        The ends of the bracket.
    bias : ndarray of shape (S,)
        The proof: with h = `bias`, whose least entry is 0, max_a (r + backup(h)) − h lies in the
        bracket in every state.
    policy : ndarray of shape (S,)
        An action for each state. It gains at least `lower`: in the best model of the set, or with
        ``sense="min"`` in every model.
    sweeps : int
        The number of backups that were made.
    """

    lower: float | Fraction
    upper: float | Fraction
    bias: NDArray[Any]
    policy: IntArray
    sweeps: int

    @property
    def gain(self) -> float | Fraction:
        """The middle of the bracket."""
        return (self.lower + self.upper) / 2

    def to_frame(self) -> "pd.DataFrame":
        """One row for each state, with its `bias` and `action`."""
        import pandas as pd

        return pd.DataFrame({"bias": self.bias, "action": self.policy}).rename_axis("state")

    def __repr__(self) -> str:
        return f"Gain(in {interval(self.lower, self.upper)}, states={len(self.bias)})"

    def __str__(self) -> str:
        bracket = interval(self.lower, self.upper)
        table = state_table("bias", self.bias, self.policy)
        return f"From every state, the optimal gain is in {bracket}.\n{table}"


def optimistic_gain(
    confidence: ConfidenceSet,
    rewards: ArrayLike,
    gap: float = 1e-9,
    method: str = "greedy",
    sense: str = "max",
    solver: str | None = None,
    time_limit: float | None = 30.0,
) -> Gain:
    """Bracket the largest long-run reward a step, over all policies and all models in a set.

    Parameters
    ----------
    confidence : ConfidenceSet
        A set with one row for each state and action. It must not be staged.
    rewards : array_like of shape (S, A)
        The reward of each pair.
    gap : float
        The bracket is at most `gap` times the span of the states' best rewards wide, unless the
        error of the step keeps it wider.
    method : {"greedy", "lp", "exact"}
        How a backup is computed. "exact" makes the last one in Fractions, and returns Fractions.
    sense : {"max", "min"}
        With "min", the model is chosen against the policy.
    solver : str, optional
        The solver of ``method="lp"``, as in `optimistic_step`.
    time_limit : float or None
        In seconds. None is no limit.

    Returns
    -------
    Gain

    Raises
    ------
    InputError
        If the gain is shown to depend on the start state.
    SolverError
        If the bracket is still too wide at the time limit. The message gives it.

    Examples
    --------
    >>> import exact_ucrl as eu
    >>> mdp = eu.riverswim()
    >>> best = eu.optimistic_gain(eu.L1Set(mdp.transitions, 0.1), mdp.rewards)
    >>> round(best.gain, 4)
    0.5333
    """
    run = start_iteration(confidence, rewards, 1.0, method, sense, solver)
    _settle(run, gap, time_limit)
    residual = run.residual()
    if method == "exact":
        residual = exact_residual(confidence, rewards, Fraction(1), sense, run.space.values)
    return _gain(residual, run.sweeps)


def optimal_gain(mdp: MDP, gap: float = 1e-9, time_limit: float | None = 30.0) -> Gain:
    """Bracket the largest long-run reward a step of a known model.

    Parameters
    ----------
    mdp : MDP
        A model that is not staged. Its horizon plays no part.
    gap, time_limit : float
        As in `optimistic_gain`, whose errors this raises too.

    Returns
    -------
    Gain

    Examples
    --------
    >>> import exact_ucrl as eu
    >>> best = eu.optimal_gain(eu.riverswim())
    >>> best.lower <= 7203 / 16805 <= best.upper
    True
    >>> best.policy.tolist()
    [1, 1, 1, 1, 1, 1]
    """
    require_mdp(mdp)
    run = ValueIteration(KnownBackup(mdp.rows, mdp.available), mdp.rewards, 1.0, rounded=False)
    _settle(run, gap, time_limit)
    return _gain(run.residual(), run.sweeps)


def _settle(run: ValueIteration, gap: float, time_limit: float | None) -> None:
    if not run.settle(gap, time_limit, partial(_require_one_gain, run)):
        reached = _gain(run.residual(), run.sweeps)
        raise SolverError(
            f"the gain did not settle in {time_limit} s (time_limit): after "
            f"{run.sweeps:,} sweeps, it is known to lie in {interval(reached.lower, reached.upper)}"
        )


def _gain(residual: Residual, sweeps: int) -> Gain:
    lower, upper, shift, space = residual
    lower, upper = lower + shift, upper + shift
    if isinstance(lower, float):  # those two sums were rounded
        lower, upper = math.nextafter(lower, -math.inf), math.nextafter(upper, math.inf)
    return Gain(lower, upper, space.values - space.values.min(), space.policy, sweeps)


def _require_one_gain(run: ValueIteration) -> None:
    """Raise if the change d = Tv − v proves that two states have different gains.

    If the policy can keep to a set of states, their gains are at least the least d there. If no
    action leaves a set, its gains are at most the largest d there.
    """
    backup, space = run.backup, run.space
    change, model = space.improved - space.values, backup.model(space.values)
    negligible = backup.error if backup.by_lp else 0  # a solver has no true zeros
    chosen = np.arange(backup.available.shape[1]) == space.policy[:, None]

    def closed(inside: BoolArray, actions: BoolArray, in_this_model: bool) -> BoolArray:
        """The part of `inside` that `actions` never leave, in this model or else in any."""
        for _ in range(_MOST_ROUNDS):
            outside = np.where(inside, 0.0, 1.0)
            escape = model @ outside if in_this_model else backup.largest(outside)
            leaving = inside & (actions & (escape.reshape(actions.shape) > negligible)).any(axis=1)
            if not leaving.any():
                return inside
            inside = inside & ~leaving
        return np.zeros_like(inside)

    quarter = run.span / 4
    high = closed(change >= run.upper - quarter, chosen, backup.sign > 0)
    if quarter <= run.error or not high.any():
        return
    low = closed(change <= run.lower + quarter, backup.available, backup.sign < 0)
    if low.any():
        at_least = outward(change[high].min() - run.error + run.shift, upwards=False)
        at_most = outward(change[low].max() + run.error + run.shift, upwards=True)
        raise InputError(
            f"the gain depends on the start state: it is at least {at_least} from state "
            f"{high.argmax()}, and at most {at_most} from state {low.argmax()}"
            + (f", unless a probability below {negligible:.1g} joins them" if negligible else "")
        )
