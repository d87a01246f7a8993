"""`extended_ucrl.Learner` in plain Python, over sets that are built afresh for every plan.

It serves the LP, and any set that has no compiled form that follows counts.
"""

import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from exact_ucrl.agents.base import name_of
from exact_ucrl.agents.parts.defaults import with_defaults
from exact_ucrl.agents.parts.estimates import Estimates, optimistic_reward, refresh
from exact_ucrl.agents.parts.schedule import is_due
from exact_ucrl.agents.parts.tables import Tables
from exact_ucrl.agents.problem import Problem
from exact_ucrl.agents.widths import SlowWidthWarning, Width, width_at
from exact_ucrl.compiled.arrays import BoolArray, FloatArray, Records, Table
from exact_ucrl.compiled.kernels import Kernel, back_up, callable_from_python
from exact_ucrl.core.counts import count_table
from exact_ucrl.core.errors import InputError
from exact_ucrl.sets.base import ConfidenceSet, UnknownMethod
from exact_ucrl.sets.presets import Preset
from exact_ucrl.sets.step import kernel_for


class StepSets(NamedTuple):
    """The sets of one step, by pair. A row that is `free` may lead anywhere, whatever its set."""

    confidence: ConfidenceSet
    free: BoolArray


class FromCounts(NamedTuple):
    """A preset's sets, with its own radius."""

    preset: Preset
    support: Table

    def sets(self, problem: Problem, estimates: Estimates, counts: Table) -> list[StepSets]:
        rules = estimates.delta, problem.available, problem.known, estimates.scale
        confidence = self.preset.from_counts(counts, *rules, support=self.support)
        free = np.zeros(problem.available.size, bool)
        return [StepSets(confidence.stage(step), free) for step in range(problem.stages)]


class FromRadius(NamedTuple):
    """The user's `make(estimate, radius)`. It is not asked for a radius that is infinite."""

    make: Callable[[FloatArray, FloatArray], ConfidenceSet]
    radius: Width

    def sets(self, problem: Problem, estimates: Estimates, counts: Table) -> list[StepSets]:
        shape = problem.states, problem.actions, problem.states
        counts = counts.reshape(-1, *shape)
        steps = problem.horizon if problem.staged or self.radius.uses_step else 1
        return [self._of_step(problem, step, counts[step % len(counts)]) for step in range(steps)]

    def _of_step(self, problem: Problem, step: int, counts: Table) -> StepSets:
        visits = counts.sum(axis=2, keepdims=True)
        loops = np.eye(problem.states)[:, None]
        estimate = np.where(visits > 0, counts / np.maximum(visits, 1), loops)
        radii = np.where(problem.available & ~problem.known, np.inf, 0.0)
        for pair in np.flatnonzero(visits).tolist():
            radii.flat[pair] = width_at(self.radius, pair, step, float(visits.flat[pair]), 0.0, 0.0)
        free, call = radii == np.inf, f"{name_of(self.make)}(estimate, radius)"
        try:
            confidence = self.make(estimate, np.where(free, 0.0, radii))
        except Exception as error:
            raise InputError(f"{call} raised {type(error).__name__}: {error}") from error
        if not (
            isinstance(confidence, ConfidenceSet) and confidence.available.shape == radii.shape
        ):
            raise InputError(f"{call} gave {confidence!r:.60}, not a set with a row for each pair")
        return StepSets(confidence, free.ravel())


@with_defaults
class PythonLearner:
    def __init__(
        self,
        problem: Problem,
        tables: Tables,
        estimates: Estimates,
        rule: FromCounts | FromRadius,
        method: str,
        schedule: Records,
    ) -> None:
        self.problem, self.tables, self.estimates, self.rule = problem, tables, estimates, rule
        self.method, self.schedule = method, schedule
        self.rewards, self.sets = estimates.means.copy(), list[StepSets]()

    def _kernel(self, confidence: ConfidenceSet) -> Kernel:
        try:
            return callable_from_python(kernel_for(confidence, self.method), confidence.entries)
        except UnknownMethod:
            kind, self.method = type(confidence).__name__, "lp"
            message = f"{kind} has no greedy step, so every step is a program, which is slow"
            warnings.warn(message, SlowWidthWarning, stacklevel=2)
            return self._kernel(confidence)

    def plan(self, start: int) -> float:
        problem, tables, estimates = self.problem, self.tables, self.estimates
        if not is_due(self.schedule):
            return 0.0
        for row in estimates.changed[: refresh(estimates)]:
            self.rewards[row] = optimistic_reward(estimates, row)
        steps = problem.horizon if problem.staged else None
        counts = count_table(estimates.counts, estimates.visits, problem.states, False, steps)
        self.sets = self.rule.sets(problem, estimates, counts)
        kernels = [self._kernel(each.confidence) for each in self.sets]
        rewards = self.rewards.reshape(problem.stages, -1)
        learned = estimates.learned[: problem.available.size]
        backups, centred = estimates.backups, estimates.centred
        for step in range(problem.horizon - 1, -1, -1):
            kernel, free = kernels[step % len(kernels)], self.sets[step % len(kernels)].free
            least = back_up(kernel, tables.values[step + 1], 1, centred, backups, len(free))
            staying = np.repeat(centred, problem.actions)
            ahead = np.where(learned, backups[: len(free)], staying)
            ahead[free] = centred.max()
            tables.q[step].flat = rewards[step % len(rewards)] + (ahead + least)
            tables.values[step] = tables.q[step].max(axis=1)
        return 0.0

    def row_covered(self, row: int, truth: FloatArray) -> bool:
        step, pair = divmod(row, self.problem.available.size)
        confidence, free = self.sets[step]
        model = np.full((len(free), len(truth)), np.nan)  # rows that `contains` need not solve for
        model[pair] = truth
        return bool(free[pair] or confidence.contains(model).flat[pair])
