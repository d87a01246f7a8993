"""UCBVI's planner: Q_h = min(r + Hβ + P̂·v_{h+1}, H), for rewards in [0, 1].

Other rewards are mapped from their range [low, high] onto [0, 1], and the result is mapped back.
In the user's units the bonus is then (high − low)·Hβ and the clip high·H − h·low.
Terminal values add β times their span to the bonus, and their largest to the clip.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from exact_ucrl.compiled.jit import inline
from exact_ucrl.core import validation
from exact_ucrl.core.errors import InputError
from exact_ucrl.models.mdp import stored_steps
from exact_ucrl.planning.known import stored_rows
from exact_ucrl.planning.recursion import (
    Plan,
    checked_terminal_values,
    model_rewards,
    require_room,
    solve,
)
from exact_ucrl.sets.exact_kernels import ExactExpectation
from exact_ucrl.sets.l1.ball import L1Set
from exact_ucrl.sets.presets import family_of


@inline
def bonus(radius: Any, horizon: int, low: Any, high: Any) -> Any:
    return (high - low) * horizon * radius


def clips(horizon: int, low: Any, high: Any) -> Any:
    """The clip at each step h = 0..H−1."""
    return high * horizon - np.arange(horizon).astype(type(low)) * low


def require_l1(confidence: Any, who: str) -> None:
    if family_of(confidence) != "l1":
        given = "one with a support" if type(confidence) is L1Set else type(confidence).__name__
        raise InputError(f"{who} is for a plain L1Set alone, not {given}")


def ucbvi(
    confidence: L1Set,
    rewards: ArrayLike,
    horizon: int,
    reward_range: tuple[float, float] | None = None,
    method: str = "greedy",
    *,
    terminal_values: ArrayLike | None = None,
) -> Plan:
    """Backward induction on the estimate, with the lecture's bonus and clip.

    Parameters
    ----------
    confidence
        L1 balls, pooled or staged, whose radii give the bonus.
    rewards
        r[s, a] or r[h, s, a].
    horizon
        The number of steps.
    reward_range
        The interval that is mapped onto [0, 1], by default the least that holds the rewards and
        [0, 1]. It has to hold only the best reward of each state, which bounds the values: so a
        penalty on a forbidden action need not widen the bonus.
    method
        "greedy" for a plan in floats, or "exact" for one in Fractions.
    terminal_values
        v[s], the worth of the state that is reached at step H. By default 0.

    Examples
    --------
    >>> import exact_ucrl as eu
    >>> mdp = eu.riverswim()
    >>> float(eu.ucbvi(eu.L1Set(mdp.transitions, 0.1), mdp.rewards, 20).values[0, 0])
    20.0
    """
    require_l1(confidence, "ucbvi")
    exact = validation.choice(method, ("greedy", "exact"), "method") == "exact"
    horizon, available = validation.whole(horizon, "horizon"), confidence.available
    rewards = stored_steps(model_rewards(confidence, rewards, exact, horizon))
    require_room(horizon, *available.shape)
    if reward_range is None:  # a missing action has the reward 0, which that range holds anyway
        ends = validation.range_of_rewards(rewards)
    else:
        best = np.where(available, rewards, -np.inf).max(axis=2)
        ends = validation.range_of_rewards(best, reward_range)
    low, high = map(validation.rational if exact else float, ends)
    # A radius of 2 already lifts Q to the clip, so capping it changes nothing.
    if exact:
        radius = np.array([confidence.exact_radius(row) for row in range(confidence.count)])
    else:
        radius = np.minimum(confidence.radius, 2)
    radius = radius.reshape(-1, *available.shape)
    optimistic, caps = rewards + bonus(radius, horizon, low, high), clips(horizon, low, high)
    terminal = checked_terminal_values(terminal_values, confidence.states, exact)
    if terminal is not None:
        optimistic, caps = optimistic + radius * np.ptp(terminal), caps + terminal.max()
    rows, staged = stored_rows(confidence.rows, confidence.staged)
    kernel = ExactExpectation(rows) if exact else rows.expectation()
    problem = optimistic, available, horizon
    return solve(kernel, rows.entries, *problem, caps=caps, staged=staged, terminal=terminal)
