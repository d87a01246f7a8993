"""Planning and evaluation when the model is known."""

import numpy as np
from numpy.typing import ArrayLike

from exact_ucrl.compiled.arrays import FloatArray
from exact_ucrl.core.rows import RepeatedRows, Rows
from exact_ucrl.models.mdp import MDP, require_mdp
from exact_ucrl.planning.policies import checked_policy
from exact_ucrl.planning.recursion import Plan, checked_terminal_values, require_room, solve

_SELECTED_FROM = 2**18  # entries read over the horizon; below this, selecting rows saves nothing


def stored_rows(rows: Rows, staged: bool) -> tuple[Rows, bool]:
    """The rows that a plan has to read, and whether they differ by step."""
    return (rows.once, False) if isinstance(rows, RepeatedRows) else (rows, staged)


def _terminal(mdp: MDP, given: ArrayLike | None) -> FloatArray | None:
    return mdp.terminal_values if given is None else checked_terminal_values(given, mdp.states)


def backward_induction(mdp: MDP, *, terminal_values: ArrayLike | None = None) -> Plan:
    """The optimal values v*, their q, and an optimal policy. Ties go to the lowest action.

    Parameters
    ----------
    mdp
        The model, staged or not.
    terminal_values
        v[s], the worth of the state that is reached at step H. By default the model's.

    Examples
    --------
    >>> import exact_ucrl as eu
    >>> round(float(eu.backward_induction(eu.riverswim()).values[0, 0]), 4)
    3.3973
    """
    require_mdp(mdp, staged=True)
    horizon = require_room(mdp.horizon, mdp.states, mdp.actions)
    rows, staged = stored_rows(mdp.rows, mdp.staged)
    problem, terminal = (mdp.rewards, mdp.available, horizon), _terminal(mdp, terminal_values)
    return solve(rows.expectation(), rows.entries, *problem, staged=staged, terminal=terminal)


def evaluate_policy(
    mdp: MDP,
    policy: ArrayLike | None = None,
    *,
    probabilities: ArrayLike | None = None,
    terminal_values: ArrayLike | None = None,
) -> FloatArray:
    """values[h, s] of a deterministic or a stochastic policy, for h = 0..H.

    Parameters
    ----------
    mdp
        The model, staged or not.
    policy
        The action policy[h, s], or policy[s] for every step.
    probabilities
        In place of `policy`, the probability of each action: [h, s, a], or [s, a] for every step.
    terminal_values
        v[s], the worth of the state that is reached at step H. By default the model's.

    Examples
    --------
    >>> import exact_ucrl as eu
    >>> mdp = eu.MDP([[[1], [1]]], [[0, 1]], horizon=4)
    >>> float(eu.evaluate_policy(mdp, probabilities=[[0.75, 0.25]])[0, 0])
    1.0
    """
    require_mdp(mdp, staged=True)
    horizon = require_room(mdp.horizon, mdp.states, mdp.actions)
    chosen, probabilities = checked_policy(policy, probabilities, mdp.available, horizon)
    rows, staged = stored_rows(mdp.rows, mdp.staged)
    rewards, available = mdp.rewards, mdp.available
    is_long = horizon >= 8 and horizon * rows.entries >= _SELECTED_FROM
    if chosen is not None and not mdp.staged and is_long:
        states, used = np.arange(mdp.states), np.zeros(available.shape, dtype=bool)
        used[states, chosen[:1] if (chosen == chosen[0]).all() else chosen] = True
        if 2 * (width := used.sum(axis=1).max()) <= mdp.actions:  # read only the rows in use
            actions = np.argsort(~used, axis=1, kind="stable")[:, :width]
            kept = states[:, None] * mdp.actions + actions
            rows = rows.select(kept.ravel())
            rewards, available = rewards.take(kept), used.take(kept)
            chosen = (used.cumsum(axis=1) - 1).take(states * mdp.actions + chosen)
    problem = rows.expectation(), rows.entries, rewards, available, horizon
    terminal = _terminal(mdp, terminal_values)
    plan = solve(
        *problem, policy=chosen, probabilities=probabilities, staged=staged, terminal=terminal
    )
    return plan.values
