"""Backward induction with KL balls around the outcomes of a log, for v* or for a policy.

The manual's page on intervals from a log has the proofs.
"""

import functools
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from exact_ucrl.compiled.arrays import FloatArray, IntArray
from exact_ucrl.core.log import Log, Reading
from exact_ucrl.offline import backup
from exact_ucrl.offline.rewards import reward_bounds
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

    reading: Reading
    radius: FloatArray
    start_radius: float
    rewards: tuple[FloatArray, FloatArray]
    sampled: bool


def _value_balls(task: Task, reading: Reading, policy: FloatArray | None) -> _Balls:
    """Balls that hold the true mean of values that were fixed before the log was seen."""
    log = task.log
    sampled = log.rewards_seen is not None and np.isnan(log.given_rewards).all()
    steps = task.horizon - (not sampled)  # with known rewards, the last step has nothing to learn
    means = steps * int(np.count_nonzero(log.learned))
    if policy is not None:
        means = int(np.count_nonzero((policy[:steps] != 0) & log.learned))
    means = max(means + task.sampled_start, 1)
    visits = reading.visits.ravel()
    radius = np.where(visits > 0, kl_value_radius(visits, means, 1, 1, task.delta), np.inf)
    episodes = 0 if reading.starts is None else reading.starts.sum()
    start_radius = float(kl_value_radius(episodes, means, 1, 1, task.delta))
    rewards = reward_bounds(log, task.reward_range, task.delta, readings=())
    return _Balls(reading, radius, start_radius, (rewards.lower, rewards.upper), bool(sampled))


def _row_balls(task: Task, reading: Reading) -> _Balls:
    """Balls that hold the true rows, and so bound every policy at once."""
    log, states = task.log, len(task.log.state_labels)
    rewards = reward_bounds(log, task.reward_range, task.model_delta, readings=[reading])
    rows, left = int(np.count_nonzero(log.learned)), task.model_delta - rewards.delta
    radius = backup.row_radius(reading.outcomes, states, rows, left)
    return _Balls(
        reading, radius, task.start_radius(reading), (rewards.lower, rewards.upper), False
    )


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
    rewards = np.where(log.available, balls.rewards[sign > 0], -np.inf)
    least, most = sorted(sign * end for end in task.reward_range)
    sampled = backup.Rewards(float(sign), most, (most - least) * balls.sampled, log.weighted)
    step = backup.Backup(balls.reading.outcomes, sampled, task.horizon)
    values = np.zeros((task.horizon + 1, shape[0]))
    best = np.empty((task.horizon if policy is None and sign > 0 else 1, shape[0]), np.int64)
    q, tops = np.empty(shape), np.empty(rewards.size)
    for h in range(task.horizon - 1, -1, -1):
        later = sign * values[h + 1]
        _tops(log, later, tops)
        by_target = np.concatenate([later, np.maximum(later, 0), [later.max()]])
        radius = balls.radius
        if policy is not None:
            radius = np.where(policy[h].ravel() != 0, radius, np.inf)
        step.lower_tops(by_target, radius, float(np.ptp(later) + sampled.width) or 1.0, tops)
        tops[-shape[1] :] *= not log.has_end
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
    return Side(values, best, task.at_start(balls.reading, values[0], sign, balls.start_radius))


def _hull(sides: Sequence[Side], sign: int) -> Side:
    """One of the readings is true, so the outermost end holds. The policy is the first's."""
    values = functools.reduce(np.maximum if sign > 0 else np.minimum, (s.values for s in sides))
    return Side(values, sides[0].policy, sign * max(sign * side.at_start for side in sides))


def value_bounds(
    task: Task, policy: FloatArray | None = None, independent: bool = True
) -> tuple[Side, Side]:
    """The lower and upper end for v*, or for policy[h, s, a], which is NaN where it is not given.

    A policy that is not `independent` of the log gets the balls that hold the true rows.
    """
    balls = [
        _value_balls(task, reading, policy) if independent else _row_balls(task, reading)
        for reading in task.log.readings
    ]

    def end(sign: int) -> Side:
        side = _hull([_side(task, ball, policy, sign) for ball in balls], sign)
        return side._replace(at_start=task.rounded_out(side.at_start, sign))

    with ThreadPoolExecutor(1) as pool:
        lower, upper = pool.submit(end, -1), end(1)
        return lower.result(), upper
