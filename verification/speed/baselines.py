"""What a user would write in plain numpy or cvxpy. None of it shares code with the package."""

import functools
from fractions import Fraction
from typing import Any

import cvxpy as cp
import numpy as np

from exact_ucrl.sets.lp import solver_name


def numpy_step(estimate: Any, values: Any, radius: float) -> Any:
    """One row's maximiser, by the loop of the UCRL2 paper."""
    order = np.argsort(values)
    p = estimate.copy()
    p[order[-1]] = min(1.0, p[order[-1]] + radius / 2)
    excess = p.sum() - 1
    for state in order:
        if excess <= 0:
            break
        taken = min(p[state], excess)
        p[state] -= taken
        excess -= taken
    return p


def numpy_steps(estimate: Any, values: Any, radius: Any) -> Any:
    """The maximum of all rows, by a cumulative sum."""
    order = np.argsort(values)
    below = np.maximum(np.cumsum(estimate[..., order[:-1]], axis=-1) - radius[..., None] / 2, 0)
    return values[order[-1]] - below @ np.diff(values[order])


def numpy_plan(backup: Any, rewards: Any, horizon: int, clip: float | None = None) -> Any:
    """Backward induction that keeps values and policy, as every planner does."""
    values = np.zeros((horizon + 1, len(rewards)))
    policy = np.empty((horizon, len(rewards)), dtype=int)
    for h in reversed(range(horizon)):
        q = rewards + backup(values[h + 1]).reshape(rewards.shape)
        q = q if clip is None else np.minimum(q, clip)
        policy[h], values[h] = q.argmax(axis=1), q.max(axis=1)
    return values


def numpy_values(matrix: Any, rewards: Any, horizon: int) -> Any:
    """Backward induction at its leanest: the first step's values, and no policy."""
    values = np.zeros(len(rewards))
    for _ in range(horizon):
        values = functools.reduce(
            np.maximum, (rewards + (matrix @ values).reshape(rewards.shape)).T
        )
    return values


def cvxpy_step(estimate: Any, values: Any, radius: float) -> float:
    p = cp.Variable(len(values), nonneg=True)
    inside = [cp.sum(p) == 1, cp.norm1(p - estimate) <= radius]
    return cp.Problem(cp.Maximize(p @ values), inside).solve(solver=solver_name())


def numpy_evaluation(transitions: Any, rewards: Any, policy: Any) -> Any:
    states, values = np.arange(len(rewards)), np.zeros(len(rewards))
    for actions in policy[::-1]:
        values = rewards[states, actions] + transitions[states, actions] @ values
    return values


def numpy_set(counts: Any, delta: float) -> tuple[Any, Any]:
    states, actions, _ = counts.shape
    u = np.maximum(counts.sum(axis=2), 1.0)
    events = states * np.log(2) + np.log(u * (u + 1) * states * actions / delta)
    return counts / u[:, :, None], 2 * np.sqrt(events / (2 * u))


def fraction_step(estimate: Any, values: Any, radius: float) -> Fraction:
    p, v = [Fraction(x) for x in estimate], [Fraction(x) for x in values]
    total, left, top = sum(p), Fraction(radius) / 2, max(v)
    value = Fraction(0)
    for state in np.argsort(values):
        mass = p[state] / total
        taken = min(mass, left)
        value += (mass - taken) * v[state] + taken * top
        left -= taken
    return value


def numpy_diameter(transitions: Any) -> float:
    """Value iteration on the times to every target at once."""
    times = np.zeros(2 * transitions.shape[:1])
    while True:
        last, times = times, 1 + (transitions @ times).min(axis=1)
        np.fill_diagonal(times, 0)
        if np.abs(times - last).max() < 1e-10:
            return times.max()
