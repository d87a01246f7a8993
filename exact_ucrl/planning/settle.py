"""Narrow the bracket of `sweeps.iterate`, for the average and the discounted criterion.

The bracket holds for any values v, so any way of finding good ones is safe. Value iteration comes
first. If its rate shows that it would be slow, as on a long cycle or with a discount near 1, it
alternates with policy iteration, whose values are kept only if their bracket is narrower.

A step of policy iteration, for the chain P of the current policy and model, is Newton's:

    v ← v + (I − γ·P)⁻¹·(Tv − v − a constant).

That matrix is singular at γ = 1, so the step uses a slightly smaller γ, which rises as it goes.
The step then exists for every chain, also for one with several recurrent classes.
"""

import math
import time
from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from exact_ucrl.compiled.arrays import CSR, FloatArray, IntArray
from exact_ucrl.compiled.kernels import THREADED_FROM, callable_from_python, is_compiled
from exact_ucrl.core import validation
from exact_ucrl.planning.backups import EPSILON, Backup, backup_for
from exact_ucrl.planning.markov import ChainSolver, ShortestPaths
from exact_ucrl.planning.penalties import DEPTH
from exact_ucrl.planning.recursion import model_rewards
from exact_ucrl.planning.sweeps import (
    APERIODIC,
    Workspace,
    advance,
    compiled_iterate,
    iterate,
    workspace,
)
from exact_ucrl.sets.base import ConfidenceSet
from exact_ucrl.sets.exact import exact_values
from exact_ucrl.sets.step import METHODS, kernel_for, sign_of

_UNDERFLOW = 1e-315  # more than a backup can lose among the subnormal floats
_LARGEST_VALUE = 1e300
# Work is counted in the entries that sweeps read, so that no result depends on a clock.
_BATCH_WORK, _LEAST_BATCH = 100_000, 12  # between two looks at the rate, in entries and in sweeps
_SMALL_WORK, _FEW_SWEEPS = 2_500_000, 100  # a job within either is over before a solve could pay
_LARGEST_SOLVE = 2e10  # a solve cannot be interrupted
_MOST_SOLVES = 40  # in a row
_LEAST_STOPPING = 1e-12  # 1 − γ in a step of policy iteration


class Residual(NamedTuple):
    """Tv − v lies from `lower + shift` to `upper + shift`, for the values v in `space`."""

    lower: Any  # all three are floats, or all are Fractions
    upper: Any
    shift: Any
    space: Workspace


class ValueIteration:
    """One run, in floats. `lower` and `upper` are the ends of the computed Tv − v.

    `shift` is taken off the rewards, so that a large common part costs no precision. Neither it
    nor any tolerance depends on a reward that is below the best of its state by a wide margin.
    """

    def __init__(self, backup: Backup, table: FloatArray, discount: float, rounded: bool) -> None:
        """`rounded` says that the rewards in `table` were not given as floats."""
        self.backup, self.discount = backup, discount
        self._kernel, self._iterate = backup.kernel, compiled_iterate
        if not is_compiled(backup.kernel) or backup.entries >= THREADED_FROM:
            self._kernel = callable_from_python(backup.kernel, backup.entries)
            self._iterate = iterate
        # One sweep by LP is no small job, whatever the model.
        self._sweep_work = _SMALL_WORK if backup.by_lp else backup.entries + 4 * table.size
        self._batch = 1 if backup.by_lp else max(_LEAST_BATCH, _BATCH_WORK // self._sweep_work)
        self._solver: ChainSolver | None = None
        self._greedy_next: bool | None = None

        self.rewards = np.where(backup.available, table, -np.inf)
        self.space = workspace(*table.shape)
        _, _, self.sweeps = self._iterate(
            self._kernel, self.rewards, 1, discount, 1.0, 0.0, 1, self.space
        )
        best = self.space.improved  # each state's best reward, since v is 0
        self.shift = best.item(np.abs(best).argmin())
        sizes = np.abs(self.rewards)
        self._smallest_reward = sizes.min(where=sizes > 0, initial=np.inf).item()
        for shifted in (self.rewards, self.space.q, best):
            shifted -= self.shift
        self.lower, self.upper = best.min().item(), best.max().item()
        self._reward_span = self.upper - self.lower
        self._given_error = _UNDERFLOW + (EPSILON * abs(self.shift) if rounded else 0)
        self.error = self._given_error + 4 * EPSILON * self._reward_span

    @property
    def span(self) -> float:
        return self.upper - self.lower

    @property
    def width(self) -> float:
        """Of the bracket, with the `error` that each computed Tv − v may have."""
        return self.span + 2 * self.error

    def residual(self) -> Residual:
        return Residual(self.lower - self.error, self.upper + self.error, self.shift, self.space)

    def _sweep(self, tolerance: float = 0.0, limit: int = 1, step: float = APERIODIC) -> None:
        how = self.backup.sign, self.discount, step, tolerance, limit
        self.lower, self.upper, sweeps = self._iterate(self._kernel, self.rewards, *how, self.space)
        self.sweeps += sweeps
        # v[0] is 0, so |v| ≤ spread. A reward that attains Tv is within |Tv − v| + 2·spread of 0,
        # and the rounding of the others cannot show in a maximum.
        spread = (self.space.values.max() - self.space.values.min()).item()
        largest = 2 * spread + max(-self.lower, self.upper)
        self.error = self.backup.error * spread + 4 * EPSILON * largest + self._given_error

    def _scale(self) -> float:
        """The size of the rewards that matter, which `gap` is relative to.

        It is the span of the states' best rewards. Some state may have nothing but penalties, so
        it is capped by the size of the answer, or of the smallest reward if the answer is near 0.
        """
        answer = self.shift + self.discount * self.upper  # a step, from the best state
        if self.discount < 1:
            answer += (1 - self.discount) * self.space.improved.max().item()
        return min(self._reward_span, max(abs(answer), self._smallest_reward))

    def _goal(self, gap: float) -> float:
        """The `span` at which to stop."""
        return max(gap * self._scale() - 2 * self.error, self.error - self._given_error)

    def _continue(self, goal: float, sweeps: int, step: float) -> None:
        advance(self.space.values, self.space.improved, step)
        self._sweep(goal, sweeps, step)

    def settle(
        self, gap: float, time_limit: float | None, inspect: Callable[[], None] | None = None
    ) -> bool:
        """Narrow the bracket to `gap`, or as far as its error allows. Was that done in time?

        `inspect` is called whenever it is taking long.
        """
        gap, deadline = validation.gap(gap), time.monotonic() + validation.time_limit(time_limit)
        step, next_solve = 1.0, _SMALL_WORK / self._sweep_work  # in sweeps
        while (before := self.span) > (goal := self._goal(gap)):
            if time.monotonic() > deadline:
                return False
            self._continue(goal, self._batch, step)
            if self.span <= goal:
                continue
            rate = max(math.log(before / self.span) / self._batch, 1e-9)
            if rate < 0.05:  # whole steps never settle on a periodic model
                step = APERIODIC
            # A span that stands still may yet fall at once, so the forecast is capped.
            sweeps_left = min(math.log(self.span / (goal or _UNDERFLOW)) / rate, 64 * self.sweeps)
            if self.sweeps < next_solve or sweeps_left < _FEW_SWEEPS:
                continue
            if self._solver is None:
                self._solver = ChainSolver(self._chain(self.space.policy))
            elif inspect is not None:
                inspect()
            # Policy iteration usually takes about four solves.
            if self._solver.work <= min(sweeps_left * self._sweep_work / 4, _LARGEST_SOLVE):
                self._iterate_policies(self._solver, gap, deadline)
            next_solve = 4 * self.sweeps  # solves may not help, so sweeps get their turn

        # The bound on the error is a worst case. If it ended the run early, go on while that helps.
        before = math.inf
        while (goal := max(gap, 1e-6) * self._scale()) < self.span < 0.9 * before:
            if time.monotonic() > deadline:
                break
            before = self.span
            self._continue(goal, max(self._batch, _LEAST_BATCH), APERIODIC)
        return True

    def _chain(self, policy: IntArray) -> CSR:
        states, actions = self.rewards.shape
        return self.backup.model(self.space.values)[np.arange(states) * actions + policy]

    def _first_policy(self) -> IntArray:
        """Where policy iteration starts: by turns, the greedy policy and one of shortest paths.

        The second goes first if the values of most states still change alike, as they do until
        news of a sparse reward arrives.
        """
        if self._greedy_next is None:
            change = self.space.improved - self.space.values
            alike = np.abs(change - np.median(change)) <= 1e-6 * self.span
            self._greedy_next = bool(alike.mean() <= 0.5)
        greedy, self._greedy_next = self._greedy_next, not self._greedy_next
        return self.space.policy.copy() if greedy else self._policy_towards_the_best()

    def _policy_towards_the_best(self) -> IntArray:
        """Head for the states whose values grow fastest.

        News of a distant reward travels one state with each sweep or solve. This policy skips that.
        """
        change = self.space.improved - self.space.values
        best = np.flatnonzero(change >= self.upper - self.span / 4)
        usable = self.rewards >= -DEPTH * self._reward_span  # neither missing nor a penalty
        paths = ShortestPaths(self.backup.model(self.space.values), usable)
        return paths.policy(best, self.space.policy)

    def _iterate_policies(self, solver: ChainSolver, gap: float, deadline: float) -> None:
        """Policy iteration, with a few sweeps after each solve.

        Its bracket need not narrow at every step, so the values of the narrowest are kept.
        """
        values, states = self.space.values, np.arange(len(self.rewards))
        narrowest, best_values = self.width, values.copy()
        policy = self._first_policy()
        stopping = 1 / (64 * max(len(states), self.sweeps))  # the chance that a step ends the chain
        for _ in range(_MOST_SOLVES):
            change = self.space.q[states, policy] - values
            discounts = np.full(len(states), min(self.discount, 1 - stopping))
            correction = solver.solve(self._chain(policy), discounts, change - np.median(change))
            if not np.abs(correction).max() < _LARGEST_VALUE:
                break
            values += correction - correction[0]
            self._sweep(self._goal(gap), min(self._batch, 8))
            if self.width < narrowest:
                narrowest, best_values = self.width, values.copy()
                if self.span <= self._goal(gap):
                    return
            if time.monotonic() > deadline:
                break
            same = np.array_equal(policy, self.space.policy)
            stopping = max(stopping / (256 if same else 4), _LEAST_STOPPING)
            policy = self.space.policy.copy()
        values[:] = best_values
        self._sweep()


def start_iteration(
    confidence: ConfidenceSet,
    rewards: ArrayLike,
    discount: float,
    method: str,
    sense: str,
    solver: str | None,
) -> ValueIteration:
    """Check the arguments that the planners over a set share, and make the first sweep."""
    validation.choice(method, METHODS, "method")
    table = model_rewards(confidence, rewards)
    if method == "exact":  # a set that has no exact method says so before the work
        confidence.solve_exactly(0, exact_values([0.0] * confidence.states))
    dtype = np.asarray(rewards).dtype
    rounded = dtype.kind != "f" or dtype.itemsize > 8
    return ValueIteration(backup_for(confidence, method, sense, solver), table, discount, rounded)


def exact_residual(
    confidence: ConfidenceSet,
    rewards: ArrayLike,
    discount: Fraction,
    sense: str,
    values: FloatArray,
) -> Residual:
    """One sweep in Fractions, from values that were found in floats."""
    table = np.where(confidence.available, model_rewards(confidence, rewards, True), -np.inf)
    space = workspace(len(table), table.shape[1], object)
    space.values[:] = validation.rationals(values)
    kernel = kernel_for(confidence, "exact")
    lower, upper, _ = iterate(kernel, table, sign_of(sense), discount, 0, 0, 1, space)
    return Residual(lower, upper, 0, space)
