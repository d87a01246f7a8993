"""The regret of a run with no horizon, against the optimal gain g."""

import numpy as np

from exact_ucrl.compiled.arrays import FloatArray, IntArray
from exact_ucrl.compiled.jit import jit
from exact_ucrl.models.mdp import MDP
from exact_ucrl.planning.average import optimal_gain
from exact_ucrl.running.simulator import Simulator, rows_of_entries


class StepLedger:
    """A step adds g − r to the regret, and the gap of its action to the expected regret."""

    def __init__(self, mdp: MDP, simulator: Simulator, times: IntArray) -> None:
        best = optimal_gain(mdp, gap=1e-13)
        self.gain, self.least = float(best.gain), float(mdp.rewards[mdp.available].min())
        later = (mdp.rows.probabilities() @ best.bias).reshape(mdp.rewards.shape)
        q = mdp.rewards - self.least + later
        self._gaps = q.max(axis=1, where=mdp.available, initial=-np.inf, keepdims=True) - q
        self._rows = rows_of_entries(simulator)
        losses = np.column_stack([(self.gain - mdp.rewards).ravel(), self._gaps.ravel()])
        self._losses = losses[self._rows]
        self._times, self._done, self._sums = times, 0, np.zeros(2)
        self._curves = np.empty((2, len(times)))
        self.regret, self.expected_regret = self._curves
        self.taken = np.zeros(simulator.entries, np.int64)

    def enter(self, entries: IntArray) -> None:
        point = int(self._times.searchsorted(self._done, "right"))
        records = self._times, self._curves, point, self._done
        _account(entries, self._losses, self.taken, self._sums, *records)
        self._done += len(entries)

    def regret_by_pair(self) -> FloatArray:
        visits = np.bincount(self._rows, self.taken, self._gaps.size).reshape(self._gaps.shape)
        return np.where(visits > 0, visits * self._gaps, 0.0)


@jit
def _account(
    entries: IntArray,
    losses: FloatArray,
    taken: IntArray,
    sums: FloatArray,
    times: IntArray,
    curves: FloatArray,
    point: int,
    done: int,
) -> None:
    regret, gaps = sums[0], sums[1]
    for entry in entries:
        regret, gaps, done = regret + losses[entry, 0], gaps + losses[entry, 1], done + 1
        taken[entry] += 1
        if done == times[point]:
            curves[0, point], curves[1, point] = regret, gaps
            point += 1
    sums[0], sums[1] = regret, gaps
