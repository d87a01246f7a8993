"""What a model-based episodic learner estimates: transition counts and mean rewards."""

import math
from typing import Any, NamedTuple

import numpy as np

from exact_ucrl.agents.problem import Problem
from exact_ucrl.compiled.arrays import BoolArray, FloatArray, IntArray
from exact_ucrl.compiled.jit import inline
from exact_ucrl.compiled.kernels import padded
from exact_ucrl.core.counts import Counts, new_counts


class Estimates(NamedTuple):
    """Arrays go by row. Step h starts at row h·stride, and `stride` is 0 if steps are pooled."""

    counts: Counts  # see `core.counts`; an unvisited row is a self-loop
    learned: BoolArray  # available and not known
    visits: FloatArray
    means: FloatArray  # of the rewards seen; the reward itself if known, and −inf if missing
    changed: IntArray  # begins with the rows seen since the last plan
    changes: IntArray  # one number: how many those are
    listed: BoolArray  # whether a row is among them
    centred: FloatArray  # a kernel's input: the next values, less the least of them
    backups: FloatArray  # and its output, by row
    actions: int
    stride: int
    low: float
    high: float
    delta: float  # the share of the transitions, and also that of random rewards
    scale: float
    known_rewards: bool
    random_rewards: bool


def new_estimates(problem: Problem, dense: bool) -> Estimates:
    """Before the first plan, every row that is learned counts as changed."""
    learned = problem.by_row(problem.available & ~problem.known)
    rewards = np.where(problem.available, np.nan_to_num(problem.given_rewards), -np.inf)
    return Estimates(
        new_counts(problem.states, problem.actions, not dense, problem.stages),
        learned,
        np.zeros(problem.rows),
        problem.by_row(rewards),
        np.argsort(~learned, kind="stable"),
        learned.sum(keepdims=True),
        learned.copy(),
        np.zeros(problem.states),
        np.zeros(padded(problem.rows)),
        problem.actions,
        problem.states * problem.actions if problem.staged else 0,
        *problem.reward_range,
        problem.shared_delta,
        problem.scale,
        problem.reward_mode == "known",
        problem.reward_mode == "random",
    )


@inline
def row_of(estimates: Estimates, step: int, state: int, action: int) -> int:
    # The `max` shows the compiler that no index counts from the end, which spares a test at each.
    return max(step * estimates.stride + state * estimates.actions + action, 0)


@inline
def count(estimates: Estimates, row: int, state: int, reward: float, next_state: int) -> None:
    """Add one step from a state, by the action of this row."""
    if not estimates.learned[row]:
        return
    if estimates.visits[row] == 0:
        estimates.counts.forget(row, state)
    estimates.counts.add(row, next_state)
    estimates.visits[row] += 1
    if not estimates.known_rewards:
        estimates.means[row] += (reward - estimates.means[row]) / estimates.visits[row]
    if not estimates.listed[row]:
        estimates.listed[row] = True
        estimates.changed[estimates.changes[0]] = row
        estimates.changes[0] += 1


@inline
def refresh(estimates: Estimates) -> int:
    """Bring P̂ up to date, as every plan must. Return how many rows of `changed` that took."""
    changes, estimates.changes[0] = estimates.changes[0], 0
    for row in estimates.changed[:changes]:
        estimates.listed[row] = False
        estimates.counts.scale[row] = 1 / max(estimates.visits[row], 1.0)
    return changes


@inline
def reward_radius(visits: Any, rows: int, delta: float) -> Any:
    """Hoeffding's radius for a mean in [0, 1], for all rows at all times with probability 1 − δ.

    ρ(u) = sqrt(log(2u(u+1)·S·A/δ) / (2u)).
    """
    events = np.log(2.0 * rows * visits * (visits + 1)) - math.log(delta)
    return np.sqrt(events / (2 * visits))


@inline
def optimistic_reward(estimates: Estimates, row: int) -> float:
    """The reward if it is known, and else the upper end of its interval."""
    visits, reward = estimates.visits[row], estimates.means[row]
    if estimates.known_rewards:
        return reward
    if visits == 0:
        return estimates.high
    if estimates.random_rewards:
        radius = reward_radius(visits, len(estimates.visits), estimates.delta)
        reward += estimates.scale * (estimates.high - estimates.low) * radius
    return min(reward, estimates.high)


@inline
def reward_variance(total: float, squares: float, n: float) -> float:
    """The variance of n rewards in [0, 1], from their sum and that of their squares."""
    return max(squares / n - (total / n) ** 2, 0.0)


@inline
def average(values: FloatArray) -> float:
    """The mean under a uniform row."""
    total = 0.0
    for value in values:
        total += value
    return total / len(values)


@inline
def span_of(values: FloatArray) -> float:
    """The largest value less the least."""
    least = most = values[0]
    for value in values:
        least, most = min(least, value), max(most, value)
    return most - least
