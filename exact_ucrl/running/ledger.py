"""The side of an episodic run that sees the true model, and accounts for the regret.

It reads nothing but batches of played episodes, so it is the same for every agent.
"""

from typing import Any, NamedTuple

import numpy as np

from exact_ucrl.agents.problem import Problem
from exact_ucrl.compiled.arrays import FloatArray, IntArray
from exact_ucrl.compiled.jit import batch_loop
from exact_ucrl.models.mdp import MDP
from exact_ucrl.planning.known import backward_induction
from exact_ucrl.running.batch import Episodes, new_batch
from exact_ucrl.running.evaluation import Evaluator, evaluate, new_evaluator
from exact_ucrl.running.simulator import Simulator, largest_batch
from exact_ucrl.running.tracing import TERMS, Tracer, new_tracer, note_terms, update_sets

_MOST_CELLS = 2**19  # of a batch's policies
SUMS = ("regret", "expected_regret", "worst_regret", "brackets")
_STATUS = np.dtype(
    [(name, np.int64) for name in ("episodes", "points", "not_optimistic")]
    + [("largest_bracket", np.float64)]
)


class Books(NamedTuple):
    times: IntArray
    sums: FloatArray  # in the order of SUMS, and with a trace then of TERMS
    curves: FloatArray  # [sum, recorded point]
    status: Any  # one record
    taken: IntArray  # how often each entry was drawn, at step·entry_stride + entry
    entry_stride: int
    optimal: FloatArray  # v*₀
    least: float  # the least that an episode can earn
    rounding: float  # by which a value that is v* may fall below it


class Ledger:
    """`enter` takes each batch that was written into `episodes`, which holds `size` of them."""

    def __init__(
        self,
        mdp: MDP,
        problem: Problem,
        simulator: Simulator,
        times: IntArray,
        exact: bool,
        trace: bool,
        own_sets: bool,
    ) -> None:
        horizon, best = mdp.horizon, backward_induction(mdp)
        self.width = 1 + horizon * (1 + (problem.reward_mode == "random"))  # draws an episode
        self.size = largest_batch(int(times[-1]), self.width)
        if exact or trace:
            self.size = min(self.size, max(1, _MOST_CELLS // (1 + 2 * trace) // best.policy.size))
        self.simulator, self.episodes = (
            simulator,
            new_batch(self.size, horizon, mdp.states, exact, trace),
        )
        self.evaluator = new_evaluator(simulator, best, exact or trace)
        self.tracer = new_tracer(problem, best.values, len(times), own_sets) if trace else None

        entries, sums = int(simulator.starts[-2]), len(SUMS) + trace * len(TERMS)
        entry_stride = entries * (problem.staged and not mdp.staged)
        least = np.where(mdp.available, mdp.rewards, np.inf).min(axis=(-2, -1))
        span = mdp.reward_range[1] - mdp.reward_range[0]  # values may pass through [0, 1]
        self.books = Books(
            times,
            np.zeros(sums),
            np.zeros((sums, len(times))),
            np.zeros(1, _STATUS),
            np.zeros(max(entry_stride * horizon, entries), np.int64),
            entry_stride,
            best.values[0].copy(),
            float(least.sum() if mdp.staged else horizon * least),
            horizon * (1e-13 * float(np.abs(best.values).max()) + 1e-15 * horizon * span),
        )
        self.status = self.books.status[0]

    def enter(self, count: int) -> None:
        """Account for the first `count` episodes of the batch."""
        _account(self.books, self.evaluator, self.tracer, self.simulator, self.episodes, count)

    def curves(self) -> dict[str, FloatArray]:
        """The running sums, at the times that have been reached."""
        names = SUMS if self.tracer is None else SUMS + TERMS
        return dict(zip(names, self.books.curves[:, : self.status["points"]], strict=False))


@batch_loop
def _account(
    books: Books,
    evaluator: Evaluator,
    tracer: Tracer | None,
    simulator: Simulator,
    episodes: Episodes,
    count: int,
) -> None:
    """An episode's expected regret is v* less the value of its policy. Where that policy is not
    known, it is the sum of the gaps v* − q* of its actions, which has the same mean."""
    status, sums = books.status[0], books.sums
    for k in range(count):
        if episodes.exact[k] or tracer is not None:
            evaluate(evaluator, episodes.policies[k])
        earned = lost = 0.0
        for step in range(episodes.actions.shape[1]):
            state, action = episodes.states[k, step], episodes.actions[k, step]
            row = step * simulator.stride + np.int64(state) * simulator.actions + np.int64(action)
            earned += simulator.rewards[np.uintp(row)]
            lost += evaluator.gaps[step, state, action]
            books.taken[
                np.uintp(step * books.entry_stride + np.int64(episodes.entries[k, step]))
            ] += 1
        start, point = episodes.states[k, 0], status["points"]
        optimal, bracket = books.optimal[start], episodes.brackets[k]
        if episodes.exact[k]:
            lost = evaluator.losses[0, start]
        own = optimal - earned, lost, optimal - books.least, bracket
        for which in range(len(own)):
            sums[which] += own[which]
        if tracer is not None:
            terms = note_terms(tracer, point, simulator, episodes, k, evaluator.losses, earned)
            for which in range(len(terms)):
                sums[len(own) + which] += terms[which]
            update_sets(tracer, simulator, episodes, k, books.taken, books.entry_stride)
        status["not_optimistic"] += episodes.start_values[k] < optimal - books.rounding
        status["largest_bracket"] = max(status["largest_bracket"], bracket)
        status["episodes"] += 1
        if status["episodes"] == books.times[point]:
            for which in range(len(sums)):
                books.curves[which, point] = sums[which]
            status["points"] += 1
