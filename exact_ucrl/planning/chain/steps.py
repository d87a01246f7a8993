"""Checks on every step, state and action of the greedy plan. They need no solver.

A feasible distribution and a dual bound that meet prove a step optimal. With u the next values,
measured from the least that they can be, the lecture then goes from the step to the bonus:

    max p·u = p̂·u + max (p − p̂)·u ≤ p̂·u + max ‖p − p̂‖₁·‖u‖∞ ≤ p̂·u + βH.

The first of these is an identity, and is not checked.
"""

from collections.abc import Callable

import numpy as np

from exact_ucrl.compiled.arrays import FloatArray, Table
from exact_ucrl.planning.chain.instance import (
    GREEDY_TOLERANCE,
    Instance,
    allowance,
    last_places,
    step_tolerance,
)
from exact_ucrl.planning.chain.verdicts import Check
from exact_ucrl.planning.ucbvi import bonus
from exact_ucrl.sets.l1.ball import dual_bound
from exact_ucrl.sets.step import optimistic_step

NAMES = (
    "step is feasible",
    "step meets its dual bound",
    "plan follows the recursion",
    "bonus-holder",
    "bonus-radius",
)


def _row_minimum(matrix: Table) -> FloatArray:
    least = matrix.min(axis=1)
    return least if isinstance(least, np.ndarray) else least.toarray().ravel()


def _lowest_kept(p: Table, values: FloatArray) -> FloatArray:
    """The least value on which each row has mass: the best t, if the row is optimal."""
    if isinstance(p, np.ndarray):
        return np.min(np.broadcast_to(values, p.shape), axis=1, where=p > 0, initial=values.max())
    return np.minimum.reduceat(values[p.indices], p.indptr[:-1])


def check_steps(instance: Instance, advance: Callable[[], None]) -> list[Check]:
    plan, rows, (low, high) = instance.plan, instance.rows, instance.reward_range
    allowed, ones = allowance(plan.values), np.ones(instance.confidence.states)
    tallies = [instance.tally(name) for name in NAMES]

    for h in range(instance.horizon):
        if h == 0 or instance.confidence.staged:
            balls = instance.confidence.stage(h)
            shape = balls.count, balls.states
            estimate, radius = balls.estimate.reshape(shape), balls.radius.ravel()
            farthest = np.minimum(radius, 2 * (1 - _row_minimum(estimate)))
            bonuses = bonus(radius, instance.horizon, low, high, instance.terminal)
        values = plan.values[h + 1]
        centred = values - values.min()
        step = optimistic_step(balls, centred)
        value, p = step.value.ravel(), step.distribution.reshape(shape)
        change = p - estimate
        attained, gained = p @ centred, change @ centred
        bound = dual_bound(estimate, np.minimum(radius, 2) / 2, centred, _lowest_kept(p, centred))
        off_simplex = np.maximum(np.abs(p @ ones - 1), -_row_minimum(p))
        least = (instance.horizon - h - 1) * low + instance.terminal.min()
        holder = farthest * np.abs(values - least).max()

        q = plan.q[h]
        chosen = q[np.arange(len(q)), plan.policy[h]]
        misplaced = np.abs(q.max(axis=1) - plan.values[h]) + np.abs(chosen - plan.values[h])
        recomputed = instance.rewards_at(h).ravel() + (value + values.min())
        off_recursion = np.abs(q.ravel() - recomputed) + np.repeat(misplaced, q.shape[1])
        slacks: tuple[tuple[FloatArray, FloatArray | float], ...] = (
            (np.minimum(radius - abs(change) @ ones, -off_simplex), GREEDY_TOLERANCE),
            (-np.maximum(np.abs(bound - value), np.abs(attained - value)), step_tolerance(values)),
            (-off_recursion, allowed[h] + last_places(recomputed[rows])),
            (holder - gained, allowed[h]),
            (bonuses - holder, allowed[h] + last_places(holder[rows])),
        )
        for tally, (slack, tolerance) in zip(tallies, slacks, strict=True):
            tally.add(h, rows, slack[rows], tolerance)
        advance()
    return [tally.result() for tally in tallies]
