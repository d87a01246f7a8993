"""The regret of played episodes, and the other sums of an episodic run."""

from typing import NamedTuple

import numpy as np

from exact_ucrl.compiled.arrays import FloatArray, IntArray, Records
from exact_ucrl.compiled.jit import jit
from exact_ucrl.planning.known import backward_induction
from exact_ucrl.running.accounting.evaluation import Evaluator, evaluate, new_evaluator
from exact_ucrl.running.accounting.tracing import TERMS, Tracer, new_tracer, note_terms, update_sets
from exact_ucrl.running.batches import Episodes
from exact_ucrl.running.job import Job
from exact_ucrl.running.simulator import Simulator, row_of

SUMS = ("regret", "expected_regret", "worst_regret", "brackets")
_STATUS = np.dtype(
    [(name, np.int64) for name in ("episodes", "points", "not_optimistic")]
    + [("largest_bracket", np.float64)]
)


class _Totals(NamedTuple):
    times: IntArray
    sums: FloatArray  # in the order of SUMS, and with a trace then of TERMS
    curves: FloatArray  # [sum, recorded point]
    status: Records  # one record of _STATUS
    taken: IntArray  # how often each entry was drawn, at step·entry_stride + entry
    entry_stride: int
    optimal: FloatArray  # v*₀
    least: float  # the least that an episode can earn
    rounding: float  # by which a value that is v* may fall below it


class Ledger:
    """Takes batches of episodes, and records the running sums at `times`."""

    def __init__(self, job: Job, simulator: Simulator, times: IntArray, own_sets: bool) -> None:
        mdp, problem, horizon = job.mdp, job.problem, job.mdp.horizon
        self.best = best = backward_induction(mdp)
        self._simulator = simulator
        self.evaluator = new_evaluator(mdp, simulator, best, problem.sparse)
        self.tracer: Tracer | None = None
        sums = len(SUMS)
        if job.options.trace:
            self.tracer = new_tracer(problem, best.values, len(times), own_sets)
            sums += len(TERMS)

        entry_stride = simulator.entries if problem.staged and not mdp.staged else 0
        self.taken = np.zeros(max(entry_stride * horizon, simulator.entries), np.int64)
        least = np.where(mdp.available, mdp.rewards, np.inf).min(axis=(-2, -1))
        span = mdp.reward_range[1] - mdp.reward_range[0]  # values may pass through [0, 1]
        self._totals = _Totals(
            times=times,
            sums=np.zeros(sums),
            curves=np.zeros((sums, len(times))),
            status=np.zeros(1, _STATUS),
            taken=self.taken,
            entry_stride=entry_stride,
            optimal=best.values[0].copy(),
            least=float(least.sum() if mdp.staged else horizon * least),
            rounding=horizon * (1e-13 * float(np.abs(best.values).max()) + 1e-15 * horizon * span),
        )
        self.status = self._totals.status[0]

    def enter(self, episodes: Episodes, count: int) -> None:
        """Account for the first `count` episodes of a batch."""
        _account(self._totals, self.evaluator, self.tracer, self._simulator, episodes, count)

    def curves(self) -> dict[str, FloatArray]:
        """The running sums, at the times that have been reached."""
        names = SUMS if self.tracer is None else SUMS + TERMS
        return dict(zip(names, self._totals.curves[:, : self.status["points"]], strict=False))


@jit
def _account(
    totals: _Totals,
    evaluator: Evaluator,
    tracer: Tracer | None,
    simulator: Simulator,
    episodes: Episodes,
    count: int,
) -> None:
    """An episode's expected regret is v* less the value of its policy. Where that policy is not
    known, it is the sum of the gaps v* − q* of its actions, which has the same mean."""
    status, sums = totals.status[0], totals.sums
    for k in range(count):
        if episodes.exact[k] or tracer is not None:
            evaluate(evaluator, episodes.policies[k])
        earned = lost = 0.0
        for step in range(episodes.actions.shape[1]):
            state, action = episodes.states[k, step], episodes.actions[k, step]
            earned += simulator.rewards[row_of(simulator, step, state, action)]
            lost += evaluator.gaps[step, state, action]
            totals.taken[step * totals.entry_stride + episodes.entries[k, step]] += 1
        start, point = episodes.states[k, 0], status["points"]
        optimal, bracket = totals.optimal[start], episodes.brackets[k]
        if episodes.exact[k]:
            lost = evaluator.losses[0, start]
        own = optimal - earned, lost, optimal - totals.least, bracket
        for which in range(len(own)):
            sums[which] += own[which]
        if tracer is not None:
            terms = note_terms(tracer, point, simulator, episodes, k, evaluator.losses, earned)
            for which in range(len(terms)):
                sums[len(own) + which] += terms[which]
            update_sets(tracer, simulator, episodes, k, totals.taken, totals.entry_stride)
        status["not_optimistic"] += episodes.start_values[k] < optimal - totals.rounding
        status["largest_bracket"] = max(status["largest_bracket"], bracket)
        status["episodes"] += 1
        if status["episodes"] == totals.times[point]:
            for which in range(len(sums)):
                totals.curves[which, point] = sums[which]
            status["points"] += 1
