"""What the optimistic learners with no horizon share: doubling, and extended value iteration."""

import numpy as np

from exact_ucrl.agents.parts.history import EndlessLearner
from exact_ucrl.agents.parts.tables import greedy_actions
from exact_ucrl.agents.problem import Problem
from exact_ucrl.compiled.arrays import FloatArray
from exact_ucrl.compiled.jit import jit
from exact_ucrl.compiled.kernels import Kernel
from exact_ucrl.core.counts import Counts
from exact_ucrl.core.errors import InputError, SolverError
from exact_ucrl.planning.sweeps import compiled_iterate, workspace
from exact_ucrl.sets.growing import Growing
from exact_ucrl.sets.presets import preset_of

FINEST = 1e-9  # no plan is asked to be closer than this, which rounding could prevent
MOST_SWEEPS, MOST_ENTRIES = 10**6, 2**32  # of one plan, which cannot be interrupted


class OptimisticLearner(EndlessLearner):
    confidence: str | None = None  # the preset whose shape its `sets` have

    def __init__(self, problem: Problem, dense: bool) -> None:
        if problem.scale == 0:
            raise InputError(
                "scale is 0, but plans with no horizon converge only for radii above 0"
            )
        super().__init__(problem, dense)
        self.space = workspace(problem.states, problem.actions)
        self.q, self.values = self.space.q, self.space.values
        entries = problem.rows * (problem.states if dense else 8)
        self.most_sweeps = min(max(MOST_ENTRIES // entries, 1000), MOST_SWEEPS)
        if self.confidence:
            rules = problem.available.ravel(), problem.delta, problem.scale
            self.sets = preset_of(self.confidence).growing(self.history.counts, *rules)

    def begin_episode(self) -> tuple[FloatArray, FloatArray]:
        """Let each row be played n = max(1, its visits) more times. Return n and r̂, by row."""
        history = self.history
        self.episodes += 1
        n = np.maximum(history.visits, 1.0)
        history.counts.scale[: len(n)] = 1 / n
        history.quotas[:] = history.visits + n
        return n, history.totals / n

    def step_within(self, widths: FloatArray) -> Kernel:
        """The kernel over sets of these radii or half-widths. An unvisited row leads anywhere."""
        history = self.history
        _resize(self.sets, history.counts, history.visits, self.problem.scale * widths)
        return history.counts.kernel_of(self.sets)

    def value_iteration(
        self, kernel: Kernel, rewards: FloatArray, step: float, tolerance: float, t: float
    ) -> None:
        """Sweep from the last values until their change has this span, and follow the result."""
        tolerance = max(tolerance, FINEST)
        how = 1, 1.0, step, tolerance, self.most_sweeps
        lower, upper, _ = compiled_iterate(kernel, rewards, *how, self.space)
        if not upper - lower <= tolerance:
            raise SolverError(
                f"the plan at step {int(t):,} did not converge in {self.most_sweeps:,} sweeps; "
                "a larger scale converges sooner"
            )
        self.gain = float(upper)
        self.history.policy[:] = greedy_actions(self.q, self.priorities())


@jit
def _resize(sets: Growing, counts: Counts, visits: FloatArray, widths: FloatArray) -> None:
    for row in range(len(visits)):
        if visits[row] > 0:
            sets.resize_row(counts, row, widths[row])
