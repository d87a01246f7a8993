"""What every check of the chain starts from, and how much rounding it must allow."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from exact_ucrl.compiled.arrays import FloatArray, IntArray
from exact_ucrl.planning.chain.verdicts import Tally
from exact_ucrl.planning.recursion import Plan
from exact_ucrl.planning.stationary.cuts import value_margin
from exact_ucrl.planning.stationary.scale import RewardScale
from exact_ucrl.sets.l1.ball import L1Set

GREEDY_TOLERANCE = 1e-12
LP_TOLERANCE = 1e-8


def step_tolerance(values: FloatArray, tolerance: float = GREEDY_TOLERANCE) -> FloatArray:
    """A step may err by its tolerance times the span of the values, plus 4 ulp of their size."""
    return tolerance * np.ptp(values, axis=-1) + 4 * np.spacing(np.abs(values).max(axis=-1))


def allowance(values: FloatArray, tolerance: float = GREEDY_TOLERANCE) -> FloatArray:
    """The error that values[h] may have gathered, for each h: the sum over the steps from h on.

    It follows the values, and not the rewards, so an action that no plan takes adds nothing.
    """
    sizes = np.abs(values).max(axis=1)
    errors = step_tolerance(values[1:], tolerance) + 2 * np.spacing(sizes[:-1] + 2 * sizes[1:])
    return np.cumsum(errors[::-1])[::-1]


def last_places(numbers: FloatArray) -> FloatArray:
    """4 ulp of each number: what its own size adds to the tolerance of one comparison."""
    return 4 * np.spacing(np.abs(numbers))


@dataclass(frozen=True, eq=False)
class Instance:
    """One set with its rewards, and the greedy plan that the other methods judge."""

    confidence: L1Set
    rewards: FloatArray  # [s, a] or [h, s, a]
    horizon: int
    start: FloatArray
    reward_range: tuple[float, float]
    scale: RewardScale
    gap: float
    plan: Plan

    @cached_property
    def rows(self) -> IntArray:
        """The available pairs. Every check skips the others."""
        return np.flatnonzero(self.confidence.available)

    @property
    def terminal(self) -> FloatArray:
        return self.plan.values[-1]

    @property
    def steps(self) -> int:
        """How many rewards add up to a value. Terminal values count as one."""
        return self.horizon + bool(self.terminal.any())

    def rewards_at(self, h: int) -> FloatArray:
        return self.rewards[h] if self.rewards.ndim == 3 else self.rewards

    def q_at(self, h: int) -> FloatArray:
        """The plan's q for each of `rows`."""
        return self.plan.q[h].ravel()[self.rows]

    def tally(self, name: str) -> Tally:
        return Tally(name, self.confidence.available.shape[1])

    def at_start(self, values: FloatArray) -> float:
        return float(self.start @ values[0].astype(np.float64))

    @cached_property
    def extended(self) -> float:
        return self.at_start(self.plan.values)

    @cached_property
    def span(self) -> float:
        return self.scale.span or 1.0

    def error(self, values: FloatArray) -> float:
        """How far rounding may have moved values[0]."""
        sums = (8 + math.sqrt(len(self.start))) * np.spacing(np.abs(values).max(axis=1)).sum()
        spans = np.minimum(np.ptp(values, axis=1), self.steps * self.scale.span)
        return float(sums + GREEDY_TOLERANCE * spans.sum())

    def start_error(self, plan: Plan) -> float:
        """The error of a plan's value at the start.

        A state worth −1e9 makes `error` large, even if the plan never goes there. If the start has
        its digits from a plan with the penalties raised, it has that plan's smaller error.
        """
        error = self.error(plan.values)
        if plan._floors is not None:
            floor = min(self.scale.floor, plan._floors[0, self.start > 0].min())
            if floor > -np.inf:
                lowest = floor * (self.steps - np.arange(self.horizon + 1))
                return min(error, 2 * self.error(np.maximum(plan.values, lowest[:, None])))
        return error

    @cached_property
    def rounding(self) -> float:
        """The error of the extended value and of UCRL's two ends, together."""
        return 2 * self.start_error(self.plan) + value_margin(self.steps) * self.scale.span

    @cached_property
    def tolerance(self) -> float:
        """The most by which two values called equal may differ.

        It is the gap in the units of the rewards that matter, and never more than that share of a
        value above 1. Only the rounding of a large value can widen it.
        """
        gap = self.gap * min(self.span, max(1.0, abs(self.extended)))
        return max(gap, min(4 * self.rounding, 1e-11 * abs(self.extended)))
