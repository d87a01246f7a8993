"""Why a run had its regret: where it arose, and what the agent believed along the way.

The loss of a policy is the sum of the gaps v* − q* of its actions, each weighted by the chance of
meeting that step and state. So the regret by pair adds up to the expected regret.
"""

import numpy as np

from exact_ucrl.compiled.arrays import FloatArray, IntArray
from exact_ucrl.compiled.jit import jit
from exact_ucrl.running.batches import Episodes
from exact_ucrl.running.results import Beliefs
from exact_ucrl.running.simulator import Simulator, row_of

MOST_BELIEFS = 40  # tables of q in one run


def belief_times(episodes: int) -> IntArray:
    """Evenly spaced on a logarithmic axis, from the first episode to the last."""
    return np.unique(np.geomspace(1, episodes, MOST_BELIEFS).round().astype(np.int64))


class Explainer:
    def __init__(self, simulator: Simulator, optimal_q: FloatArray, gaps: FloatArray) -> None:
        self._simulator, self._optimal_q, self._gaps = simulator, optimal_q, gaps
        self._visits = np.zeros(gaps.shape)  # [h, s, a], expected where the policy is known
        self._chances = np.zeros((len(gaps) + 1, gaps.shape[1]))
        self._q: dict[int, FloatArray] = {}

    def enter(self, episodes: Episodes, count: int) -> None:
        _add_visits(self._visits, self._chances, self._simulator, episodes, count)

    def keep(self, episode: int, q: FloatArray | None) -> None:
        if q is not None:
            self._q[episode] = q

    def regret_by_pair(self) -> FloatArray:
        gaps = np.where(self._visits > 0, self._gaps, 0.0)  # that of a missing action is infinite
        return (self._visits * gaps).sum(axis=0)

    def beliefs(self) -> Beliefs | None:
        if not self._q:
            return None
        times, q = np.array(list(self._q)), np.stack(list(self._q.values()))
        return Beliefs(times, q, self._optimal_q, self._visits.sum(axis=2))


@jit
def _add_visits(
    visits: FloatArray, chances: FloatArray, simulator: Simulator, episodes: Episodes, count: int
) -> None:
    """Add each episode's chances of every (h, s, a), or its path if it is judged by its gaps."""
    horizon, states, _ = visits.shape
    for k in range(count):
        if not episodes.exact[k]:
            for step in range(horizon):
                visits[step, episodes.states[k, step], episodes.actions[k, step]] += 1
            continue
        chances[0, episodes.states[k, 0]] = 1
        for step in range(horizon):
            for state in range(states):
                chance, chances[step, state] = chances[step, state], 0
                if chance == 0:
                    continue
                action = episodes.policies[k, step, state]
                visits[step, state, action] += chance
                row = row_of(simulator, step, state, action)
                for entry in range(simulator.starts[row], simulator.starts[row + 1]):
                    next_state = simulator.successors[entry]
                    chances[step + 1, next_state] += chance * simulator.probabilities[entry]
