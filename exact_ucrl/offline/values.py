"""Backward induction with KL balls around the outcomes of a log, for v* or for a policy.

The manual's page on intervals from a log has the proofs.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from exact_ucrl.compiled.arrays import FloatArray, IntArray
from exact_ucrl.core.log import Log
from exact_ucrl.offline import backup
from exact_ucrl.offline.rewards import RewardBounds, reward_bounds
from exact_ucrl.offline.task import Task
from exact_ucrl.planning.recursion import choose
from exact_ucrl.sets.widths import kl_value_radius


class Side(NamedTuple):
    """One end of the intervals: values[h, s], and the value at the start.

    For the upper end on v*, policy[h, s] has the actions that attain it.
    """

    values: FloatArray
    policy: IntArray
    at_start: float


@dataclass(frozen=True, eq=False)
class _Balls:
    """A radius for each pair and one for the start, and the rewards that go with them.

    Where a pair's reward is `sampled`, reward and next value are one variable.
    """

    radius: FloatArray
    start_radius: float
    rewards: RewardBounds
    sampled: bool


def _value_balls(task: Task, policy: FloatArray | None) -> _Balls:
    """Balls that hold the true mean of values that were fixed before the log was seen."""
    log = task.log
    sampled = log.rewards_seen is not None and np.isnan(log.given_rewards).all()
    # With known rewards, the last step has nothing to learn.
    steps = task.horizon if sampled else task.horizon - 1
    means = steps * int(np.count_nonzero(log.learned))
    if policy is not None:
        means = int(np.count_nonzero((policy[:steps] != 0) & log.learned))
    means = max(means + task.sampled_start, 1)
    visits = log.visits.ravel()
    radius = np.where(visits > 0, kl_value_radius(visits, means, 1, 1, task.delta), np.inf)
    episodes = 0 if log.starts is None else log.starts.sum()
    start_radius = float(kl_value_radius(episodes, means, 1, 1, task.delta))
    rewards = reward_bounds(log, task.reward_range, None)
    return _Balls(radius, start_radius, rewards, bool(sampled))


def _row_balls(task: Task) -> _Balls:
    """Balls that hold the true rows, and so bound every policy at once."""
    log, states = task.log, len(task.log.state_labels)
    rewards = reward_bounds(log, task.reward_range, task.model_delta)
    rows, left = int(np.count_nonzero(log.learned)), task.model_delta - rewards.delta
    radius = backup.row_radius(log.outcomes, states, rows, left)
    return _Balls(radius, task.start_radius, rewards, False)


def _tops(log: Log, values: FloatArray, out: FloatArray) -> None:
    """The greatest value among the states that each pair may lead to."""
    out[:] = values.max()
    if log.support is not None:
        listed = np.flatnonzero(np.diff(log.support.indptr))
        out[listed] = np.maximum.reduceat(values[log.support.indices], log.support.indptr[listed])
        if log.has_end:
            np.maximum(out, 0, out=out)


def _side(task: Task, balls: _Balls, policy: FloatArray | None, sign: int) -> Side:
    """The upper end for the sign 1, and the lower for −1. Inside, values carry that sign."""
    log, shape = task.log, task.log.available.shape
    rewards = np.where(
        log.available, balls.rewards.upper if sign > 0 else balls.rewards.lower, -np.inf
    )
    outcomes, width = backup.without_rewards(*log.outcomes[:3]), 0.0
    if balls.sampled:
        outcomes = backup.shortfalls(log.outcomes, sign, task.reward_range, log.weighted)
        width = task.reward_range[1] - task.reward_range[0]
    values = np.zeros((task.horizon + 1, shape[0]))
    best = np.empty((task.horizon if policy is None and sign > 0 else 1, shape[0]), np.int64)
    q, tops = np.empty(shape), np.empty(rewards.size)
    for h in range(task.horizon - 1, -1, -1):
        later = sign * values[h + 1]
        _tops(log, later, tops)
        # The targets are a state, that state or else the end, and any state.
        by_target = np.concatenate([later, np.maximum(later, 0), [later.max()]])
        radius = balls.radius
        if policy is not None:
            radius = np.where(policy[h].ravel() != 0, radius, np.inf)
        backup.lower_tops(outcomes, by_target, radius, tops, width, task.horizon)
        if log.has_end:
            tops[-shape[1] :] = 0
        choose(tops, 0.0, sign, rewards, np.inf, False, q, best[h % len(best)], values[h])
        if policy is not None:
            mean = np.einsum("sa,sa->s", policy[h], np.where(log.available, q, 0.0))
            # Where the policy is not given, it takes the action that moves this end furthest out.
            unknown = np.isnan(mean)
            outermost = np.max(
                sign * q[unknown], axis=1, where=log.available[unknown], initial=-np.inf
            )
            mean[unknown] = sign * outermost
            values[h] = mean
    values += 0.0  # no −0
    at_start = task.at_start(values[0], sign, balls.start_radius)
    return Side(values, best, task.rounded_out(at_start, sign))


def value_bounds(
    task: Task, policy: FloatArray | None = None, independent: bool = True
) -> tuple[Side, Side]:
    """The lower and upper end for v*, or for policy[h, s, a], which is NaN where it is not given.

    A policy that is not `independent` of the log gets the balls that hold the true rows.
    """
    balls = _value_balls(task, policy) if independent else _row_balls(task)
    return _side(task, balls, policy, -1), _side(task, balls, policy, 1)
