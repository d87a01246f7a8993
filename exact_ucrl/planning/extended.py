"""Extended value iteration: the best policy when the model may change at every step (C^H)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike, NDArray

from exact_ucrl.compiled.arrays import Table
from exact_ucrl.core import validation
from exact_ucrl.models.mdp import stored_steps
from exact_ucrl.planning.rational import solve_in_integers
from exact_ucrl.planning.recursion import (
    Plan,
    Terminal,
    checked_terminal_values,
    model_rewards,
    require_room,
    solve,
)
from exact_ucrl.sets.base import ConfidenceSet
from exact_ucrl.sets.exact_kernels import ExactKernel
from exact_ucrl.sets.step import kernel_for, optimistic_step, sign_of


class Models(Sequence[Table]):
    """models[h] is the model that the plan assumes at step h. Each is computed when asked for."""

    def __init__(
        self,
        confidence: ConfidenceSet,
        values: NDArray[Any],
        method: str,
        sense: str,
        solver: str | None,
    ) -> None:
        self._confidence, self._values, self._how = confidence, values, (method, sense, solver)

    def __len__(self) -> int:
        return len(self._values) - 1

    def __getitem__(self, step: int | slice) -> Table:
        if isinstance(step, slice):
            return [self[h] for h in range(len(self))[step]]
        h = range(len(self))[step]
        confidence = self._confidence.stage(h)
        return optimistic_step(confidence, self._values[h + 1], *self._how).distribution


@dataclass(frozen=True, eq=False, repr=False)
class ExtendedPlan(Plan):
    """A `Plan` with the models that it assumes.

    Attributes
    ----------
    models : sequence
        `models[h]` is the optimistic model of step h, shaped like the set's estimate.
    solver : str or None
        With method="lp", the solver.
    fallbacks : int
        With method="lp", the number of rows that were given to a second solver.
    """

    models: Models
    fallbacks: int
    solver: str | None = None


def extended_value_iteration(
    confidence: ConfidenceSet,
    rewards: ArrayLike,
    horizon: int,
    method: str = "greedy",
    sense: str = "max",
    solver: str | None = None,
    *,
    terminal_values: ArrayLike | None = None,
) -> ExtendedPlan:
    """Backward induction with Q_h(s, a) = r(s, a) + max of p·v_{h+1} over the set of (s, a).

    Parameters
    ----------
    confidence
        A set with a row for each pair, or a staged set with `horizon` steps.
    rewards
        r[s, a] or r[h, s, a].
    horizon
        The number of steps.
    method, solver
        How each step is solved, as in `optimistic_step`.
    sense
        With "min" the model is chosen against the policy, which still maximises.
    terminal_values
        v[s], the worth of the state that is reached at step H. By default 0.

    Examples
    --------
    >>> import exact_ucrl as eu
    >>> mdp = eu.riverswim()
    >>> plan = eu.extended_value_iteration(eu.L1Set(mdp.transitions, 0.1), mdp.rewards, 20)
    >>> bool(plan.values[0, 0] > eu.backward_induction(mdp).values[0, 0])
    True
    """
    exact, horizon = method == "exact", validation.whole(horizon, "horizon")
    table = model_rewards(confidence, rewards, exact, horizon)
    terminal = checked_terminal_values(terminal_values, confidence.states, exact)
    return plan_over_set(confidence, table, horizon, method, sense, solver, terminal)


def plan_over_set(
    confidence: ConfidenceSet,
    rewards: NDArray[Any],
    horizon: int,
    method: str = "greedy",
    sense: str = "max",
    solver: str | None = None,
    terminal: Terminal = None,
    caps: NDArray[Any] | None = None,
) -> ExtendedPlan:
    """The recursion with the set's optimistic step as its backup, on checked rewards."""
    kernel, sign = kernel_for(confidence, method, solver), sign_of(sense)
    available, entries, staged = confidence.available, confidence.entries, confidence.staged
    require_room(horizon, *available.shape)
    problem = stored_steps(rewards), available, horizon, sign, caps
    if isinstance(kernel, ExactKernel) and kernel.whole is not None:
        plan = Plan(*solve_in_integers(kernel.whole, *problem, staged, terminal))
    else:
        plan = solve(kernel, entries, *problem, staged=staged, terminal=terminal)
    models = Models(confidence, plan.values, method, sense, solver)
    lp = (kernel.fallbacks, kernel.solver) if method == "lp" else (0, None)
    return ExtendedPlan(plan.values, plan.q, plan.policy, models, *lp, _floors=plan._floors)
