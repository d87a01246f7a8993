"""UCBVI's planner: Q_h = min(r + Hβ + P̂·v_{h+1}, H), for rewards in [0, 1].

Other rewards are mapped from their range [low, high] onto [0, 1], and the result is mapped back.
In the user's units the bonus is then (high − low)·Hβ and the clip high·H − h·low.
Terminal values add β times their span to the bonus, and their largest to the clip.
"""

from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from exact_ucrl.core import validation
from exact_ucrl.core.errors import InputError
from exact_ucrl.models.mdp import stored_steps
from exact_ucrl.planning.known import stored_rows
from exact_ucrl.planning.penalties import ucbvi_range
from exact_ucrl.planning.rational import solve_in_integers
from exact_ucrl.planning.recursion import (
    Plan,
    Terminal,
    checked_terminal_values,
    model_rewards,
    require_room,
    solve,
)
from exact_ucrl.sets.exact_rows import point_rows
from exact_ucrl.sets.l1.ball import L1Set

Real = float | Fraction


def bonus(radius: Any, horizon: int, low: Real, high: Real, terminal: Terminal = None) -> Any:
    """The bonus of one radius, or of an array of them."""
    return ((high - low) * horizon + (0 if terminal is None else np.ptp(terminal))) * radius


def clips(horizon: int, low: Real, high: Real, terminal: Terminal = None) -> NDArray[Any]:
    """The clip at each step h = 0..H−1."""
    first: Any = high * horizon + (0 if terminal is None else terminal.max())
    return first - np.arange(horizon).astype(type(low)) * low


def require_l1(confidence: object, who: str) -> None:
    """A subclass is refused too: it may be another set."""
    if type(confidence) is not L1Set or confidence.support is not None:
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
        ends = ucbvi_range(rewards, available, horizon, reward_range)
    low, high = (validation.rational(end) if exact else float(end) for end in ends)
    # A radius of 2 already lifts Q to the clip, so capping it changes nothing.
    if exact:
        radius = np.array([confidence.exact_radius(row) for row in range(confidence.count)])
    else:
        radius = np.minimum(confidence.radius, 2)
    radius = radius.reshape(-1, *available.shape)
    terminal = checked_terminal_values(terminal_values, confidence.states, exact)
    optimistic = rewards + bonus(radius, horizon, low, high, terminal)
    caps = clips(horizon, low, high, terminal)
    rows, staged = stored_rows(confidence.rows, confidence.staged)
    problem = optimistic, available, horizon, 1, caps
    if exact:
        return Plan(*solve_in_integers(point_rows(rows), *problem, staged, terminal))
    return solve(rows.expectation(), rows.entries, *problem, staged=staged, terminal=terminal)
