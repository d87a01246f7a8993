"""The LP, the rationals and the plain reference beside the greedy plan.

Each runs the whole recursion on its own values if that is affordable, and otherwise solves a seeded
sample of rows on the greedy plan's values. Costs are estimated from sizes, never timed, so that
the same command always checks the same rows.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from exact_ucrl.compiled.arrays import FloatArray, IntArray
from exact_ucrl.core import validation
from exact_ucrl.core.errors import SolverError
from exact_ucrl.planning.chain.instance import (
    GREEDY_TOLERANCE,
    LP_TOLERANCE,
    Instance,
    allowance,
    last_places,
)
from exact_ucrl.planning.chain.verdicts import Check
from exact_ucrl.planning.extended import extended_value_iteration
from exact_ucrl.sets.exact import exact_values
from exact_ucrl.sets.l1.ball import L1Set
from exact_ucrl.sets.step import optimistic_step

Advance = Callable[[float], None]
LP_STATES = 2000  # above this, a sampled row's LP keeps only the states that can matter
_SAMPLED_STEPS = 4


@dataclass(frozen=True)
class Comparison:
    """What one method covered. A row is one pair at one step.

    `value` is the method's own extended value at the start, or None if it saw only some rows.
    """

    value: float | None
    rows_checked: int
    rows: int
    fallbacks: int = 0
    checks: tuple[Check, ...] = field(default=(), repr=False)


def _whole(
    instance: Instance,
    name: str,
    q: NDArray[Any],
    tolerance: float,
    fallbacks: int = 0,
    rounding: float = 0,
) -> Comparison:
    """Compare a method's own q[h, s, a] with the greedy plan's."""
    tally, rows = instance.tally(name), instance.rows
    for h, allowed in enumerate(allowance(instance.plan.values, tolerance)):
        own = q[h].ravel()[rows].astype(np.float64)
        tally.add(h, rows, -np.abs(own - instance.q_at(h)), allowed + rounding + last_places(own))
    value, total = instance.at_start(q[:1].max(axis=2)), instance.horizon * len(rows)
    return Comparison(value, total, total, fallbacks, (tally.result(),))


def _plan_by_lp(instance: Instance, solver: str | None, advance: Advance) -> tuple[FloatArray, int]:
    """q from the LP's own values, and how many rows needed a second solver."""
    available, fallbacks = instance.confidence.available, 0
    q, values = np.empty_like(instance.plan.q), instance.terminal
    for h in reversed(range(instance.horizon)):
        step = optimistic_step(instance.confidence.stage(h), values, "lp", solver=solver)
        q[h] = np.where(
            available, instance.rewards_at(h) + step.value.reshape(available.shape), -np.inf
        )
        values, fallbacks = q[h].max(axis=1), fallbacks + step.fallbacks
        advance(1 / instance.horizon)
    return q, fallbacks


def _sampled(
    instance: Instance,
    name: str,
    solve_rows: Callable[[L1Set, IntArray, FloatArray], tuple[ArrayLike, int]],
    count: float,
    tolerance: float,
    generator: np.random.Generator,
    rounding: float = 0,
) -> Comparison:
    # Values that are all 0 would test nothing, so the last step is left out unless all are taken.
    every = count >= instance.horizon * len(instance.rows)
    steps = list(range(instance.horizon))
    if not every:
        steps = generator.permutation(max(1, instance.steps - 1))[:_SAMPLED_STEPS].tolist()
    each = math.ceil(min(len(instance.rows), count / len(steps)))
    plan, tally, fallbacks = instance.plan, instance.tally(name), 0
    for h in steps:
        rows = generator.choice(instance.rows, each, replace=False)
        found, again = solve_rows(instance.confidence.stage(h), rows, plan.values[h + 1])
        q = instance.rewards_at(h).ravel()[rows] + found
        allowed = allowance(plan.values[h : h + 2], tolerance)[0] + rounding + last_places(q)
        tally.add(h, rows, -np.abs(q - plan.q[h].ravel()[rows]), allowed)
        fallbacks += again
    total = instance.horizon * len(instance.rows)
    return Comparison(None, each * len(steps), total, fallbacks, (tally.result(),))


def _skipped(instance: Instance, *found: Check) -> Comparison:
    return Comparison(None, 0, instance.horizon * len(instance.rows), 0, found)


def compare_lp(
    instance: Instance,
    solver: str | None,
    effort: float,
    generator: np.random.Generator,
    advance: Advance,
) -> Comparison:
    if effort == 0:
        return _skipped(instance)
    name, first = "LP = greedy", instance.confidence.stage(0)

    def solve_rows(balls: L1Set, rows: IntArray, values: FloatArray) -> tuple[FloatArray, int]:
        found, fallbacks = [], 0
        for some in np.array_split(rows, math.ceil(len(rows) / 8)):
            estimate, kept = balls.rows.take(some), np.ones(len(values), dtype=bool)
            if balls.states > LP_STATES:  # a state with no mass matters only if it is best
                kept[:] = estimate.any(axis=0)
                kept[values.argmax()] = True
            few = L1Set(estimate[:, kept], balls.radius.ravel()[some])
            step = optimistic_step(few, values[kept], "lp", solver=solver)
            found.append(step.value)
            fallbacks += step.fallbacks
        return np.concatenate(found), fallbacks

    seconds_a_row = 5e-5 + 1.5e-5 * first.states
    try:
        if instance.horizon * (2e-3 + first.count * seconds_a_row) <= effort:
            q, fallbacks = _plan_by_lp(instance, solver, advance)
            return _whole(instance, name, q, LP_TOLERANCE, fallbacks)
        count = max(16, effort / 8 / seconds_a_row)
        sample = _sampled(instance, name, solve_rows, count, LP_TOLERANCE, generator)
    except SolverError as error:
        return _skipped(instance, Check(name, "undecided", math.nan, math.nan, reason=str(error)))
    advance(1)
    return sample


def _exact_seconds(first: L1Set, horizon: int, effort: float) -> float:
    """The cost of the whole recursion. Each step lengthens the values by the rows' denominators."""
    successors = (first.estimate != 0).sum()
    seconds = horizon * (2e-4 + 1e-5 * first.count + 8e-7 * successors)
    if seconds > effort:
        return seconds
    sums = {sum(first.rows.exact(row).values()) for row in range(first.count)}
    bits = horizon * (56 + math.lcm(*sums).bit_length())
    return seconds + horizon * bits * (2e-10 * successors + (4e-9 + 2e-13 * bits) * first.count)


def compare_exact(
    instance: Instance, effort: float, generator: np.random.Generator, advance: Advance
) -> Comparison:
    if effort == 0:
        return _skipped(instance)
    name, first = "exact = greedy", instance.confidence.stage(0)
    if effort == math.inf or _exact_seconds(first, instance.horizon, effort) <= effort:
        plan = extended_value_iteration(
            instance.confidence,
            instance.rewards,
            instance.horizon,
            "exact",
            terminal_values=instance.terminal,
        )
        advance(1)
        return _whole(instance, name, plan.q, GREEDY_TOLERANCE)

    def solve_rows(balls: L1Set, rows: IntArray, values: FloatArray) -> tuple[list[float], int]:
        given = exact_values(validation.rationals(values))
        return [float(balls.solve_exactly(row, given).value) for row in rows.tolist()], 0

    count = max(16, effort / 16 / (1e-4 + 4e-6 * first.entries / first.count))
    sample = _sampled(instance, name, solve_rows, count, GREEDY_TOLERANCE, generator)
    advance(1)
    return sample


def compare_reference(
    instance: Instance, effort: float, generator: np.random.Generator
) -> Comparison:
    """The reference's own recursion where it has one, and elsewhere its step on each row."""
    if effort == 0:
        return _skipped(instance)
    from exact_ucrl import reference  # which imports cvxpy

    name, confidence = "reference = greedy", instance.confidence
    (states, actions), values = confidence.available.shape, instance.plan.values
    # It does not centre the values, so its sums round with their size, and not with their span.
    rounding = (states + 4) * np.spacing(np.abs(values).max(axis=1)).sum()
    affordable = effort / 4 / (1e-5 + 5e-7 * states)  # rows
    is_plain = not (confidence.staged or instance.rewards.ndim == 3 or instance.terminal.any())
    if is_plain and not confidence.sparse and instance.horizon * confidence.count <= affordable:
        rewards = np.where(confidence.available, instance.rewards, -np.inf)
        sets = (
            confidence.estimate.reshape(states, actions, states),
            confidence.radius.reshape(states, actions),
        )
        q = reference.extended_value_iteration(*sets, rewards, instance.horizon)
        return _whole(instance, name, q, GREEDY_TOLERANCE, rounding=rounding)

    def solve_rows(balls: L1Set, rows: IntArray, values: FloatArray) -> tuple[list[float], int]:
        radius = balls.radius.ravel()
        estimates = (balls.rows.take(row)[0] for row in rows[:, None])
        steps = zip(estimates, radius[rows], strict=True)
        return [reference.greedy_step(estimate, values, beta) for estimate, beta in steps], 0

    count = max(4, affordable / 4)
    return _sampled(instance, name, solve_rows, count, GREEDY_TOLERANCE, generator, rounding)
